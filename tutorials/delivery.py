# %% [markdown]
# # Learning and querying a constrained hybrid model
#
# A courier loads a van and then drives. The two times must fit in a shift, which is shorter for an express
# job. No model with a Gaussian or a box for its support can say that. Run this file, or open it as a
# notebook. It needs pandas.

# %%
import sumout


def shift(slow_loading: float = 0, distance: float = 0, overtime: float = 0, rush: float = 0) -> sumout.Model:
    """The model, with a starting value for each parameter. Times are in hours."""
    model = sumout.Model()
    loading, driving, express = (
        model.real("loading", 0, 3),
        model.real("driving", 0, 6),
        model.bool("express"),
    )
    total = model.let("total", loading + driving)
    model.require(total <= 7, loading <= driving, express.implies(total <= 4))

    model.weight(sumout.exp(model.param("slow_loading", slow_loading) * loading))
    model.weight(sumout.exp(model.param("distance", distance) * driving))
    model.weight(sumout.exp(model.param("overtime", overtime) * (total - 5)), when=total > 5)
    model.weight(sumout.exp(model.param("rush", rush)), when=express)
    return model


# %% [markdown]
# ## Learning
#
# The jobs are drawn from known parameters, so the fit can be judged. Every fifth job has lost its kind,
# which is summed out. A warning says that the likelihood then need not be concave.

# %%
true = {"slow_loading": -0.8, "distance": 0.5, "overtime": -1.5, "rush": 0.7}
jobs = shift(**true).sample(3000).astype({"express": "boolean"})
jobs.loc[::5, "express"] = None

model = shift().fit(jobs)
print(model.fit_)

# %% [markdown]
# ## Questions
#
# Each is an exact integral over the region that the constraints leave.

# %%
loading, driving, express = model["loading"], model["driving"], model["express"]

late = model.prob(loading + driving > 5, given=~express)
print(f"An ordinary job runs into overtime with probability {late.value:.3f} ({late.guarantee}).")

drive = model.marginals(driving, {loading: 1.5})["driving"]
print(f"After 1.5 hours of loading, nine drives in ten take at most {drive.ppf(0.9):.2f} hours.")

guesses = model.predict_proba({"loading": [0.5, 0.5], "driving": [3.0, 4.0]}, express)
print(guesses)

# %% [markdown]
# ## Pictures
#
# A notebook shows these by themselves, without `save`.

# %%
model.plot([loading, driving], data=jobs).save("delivery-densities.svg")
model.plot([driving, loading], title="Hours of driving and loading, as learned").save("delivery.svg")
