# %% [markdown]
# # PSL classification with uncertainty
#
# Which papers are on biology, and which on physics? Some are labelled, a text classifier has an opinion of
# some others, and papers tend to cite their own field. PSL gives one value for each. The posterior also tells
# which of those to trust. Run this file, or open it as a notebook. It needs pandas. All data are made up.

# %%
import numpy as np
import pandas as pd

import sumout

random = np.random.default_rng(0)
papers = pd.DataFrame({"paper": range(60), "field": random.choice(["biology", "physics"], 60)})
pairs = papers.merge(papers, how="cross").query("paper_x < paper_y")
cites = pairs[random.random(len(pairs)) < np.where(pairs.field_x == pairs.field_y, 0.08, 0.008)]

# A row for each paper and field. The column `value` holds the truth of an atom, and the others its arguments.
atoms = papers[["paper"]].merge(pd.DataFrame({"field": ["biology", "physics"]}), how="cross")
atoms["value"] = (atoms.field == papers.field[atoms.paper].to_numpy()).astype(float)
known, unknown = atoms[atoms.paper < 20], atoms[atoms.paper >= 20]
text = unknown[unknown.paper % 2 == 0]
text = text.assign(value=np.clip(0.3 + 0.4 * text.value + random.normal(0, 0.15, len(text)), 0, 1))

# %% [markdown]
# ## The program

# %%
program = sumout.Program("""
    10: Cites(A, B) & Field(A, F) -> Field(B, F) ^2
    10: Cites(A, B) & Field(B, F) -> Field(A, F) ^2
    10: Text(A, F) -> Field(A, F) ^2
    0.1: !Field(A, F) ^2
    Field(A, +F) = 1 .
""")
program.observe("Cites", cites[["paper_x", "paper_y"]])
program.observe("Text", text)
program.observe("Field", known)
program.target("Field", unknown)
program.truth("Field", unknown)
program.evaluate("Field", "CategoricalEvaluator")

run = program.run(marginals=True)
print(run)

# %% [markdown]
# ## Which answers to trust
#
# The result is the table of targets, with the MAP value and the posterior of each.

# %%
biology = run["Field"].query("field == 'biology'").set_index("paper")
biology["right"] = (biology["mean"] > 0.5) == (biology["value"] == 1)
print(biology[["value", "map", "mean", "lower", "upper"]].round(2))

# An answer is sure if its whole 95% interval is on one side of a half.
biology["sure"] = (biology.lower > 0.5) | (biology.upper < 0.5)
print(biology.groupby("sure").right.agg(["count", "mean"]))

# %% [markdown]
# The ground program is a model like any other, so it takes formulas and draws pictures.

# %%
print(run.model.prob("FIELD(20,biology) > FIELD(34,biology)", precision=0.01))
run.model.plot([f"FIELD({paper},biology)" for paper in biology.index[:16]]).save("topics.svg")
