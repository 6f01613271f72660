# %% [markdown]
# # Diagnosis over a table with missing cells
#
# A bakery logs each batch, but not every cell gets filled. Which batches had a weak oven?
# Run this file, or open it as a notebook. It needs pandas.

# %%
import numpy as np

import sumout

net = sumout.Model()
yeast, oven = net.enum("Yeast", ["fresh", "stale"]), net.enum("Oven", ["working", "weak"])
dough, loaf = net.enum("Dough", ["risen", "slack"]), net.enum("Loaf", ["tall", "flat"])
crust = net.enum("Crust", ["pale", "golden", "burnt"])

# A table has an axis for each parent, and then one for the child.
net.conditional(yeast, [], [0.8, 0.2])
net.conditional(oven, [], [0.75, 0.25])
net.conditional(dough, [yeast], [[0.9, 0.1], [0.2, 0.8]])
net.conditional(loaf, [dough, oven], [[[0.97, 0.03], [0.6, 0.4]], [[0.1, 0.9], [0.02, 0.98]]])
net.conditional(crust, [oven], [[0.05, 0.85, 0.1], [0.8, 0.19, 0.01]])

# %% [markdown]
# ## One batch
#
# A flat loaf casts doubt on both the oven and the yeast. A pale crust then explains the yeast away.

# %%
flat = net.marginals([oven, yeast], {loaf: "flat"})
flat_and_pale = net.marginals([oven, yeast], {loaf: "flat", crust: "pale"})
print(flat, flat_and_pale, sep="\n\n")

net.plot(evidence={loaf: "flat", crust: "pale"}).save("diagnosis.svg")

# %% [markdown]
# ## The whole log
#
# This log is drawn from the network, so the truth is known. Three cells in ten are then blanked.

# %%
truth = net.sample(5000).rename_axis("batch")
log = truth[["Dough", "Loaf", "Crust"]].mask(np.random.default_rng(0).random((5000, 3)) < 0.3)

# Missing cells are summed out, and the answer has the index of the log.
posteriors = net.predict_proba(log, targets=[oven, yeast])
print(log.join(posteriors).head())

verdicts = net.predict(log, oven)
accuracy = (verdicts == truth["Oven"]).mean()
print(f"The oven is diagnosed rightly in {accuracy:.0%} of the batches.")

# %% [markdown]
# ## Odd batches
#
# A low log-likelihood marks a row that the network does not expect, such as a slip of the pen.

# %%
oddest = log.assign(log_likelihood=net.score_samples(log)).nsmallest(3, "log_likelihood")
print(oddest)
