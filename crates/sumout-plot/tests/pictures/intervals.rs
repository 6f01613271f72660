//! Quantiles, means and MAP values against closed forms.

use sumout::{Forms, Rule, RuleKind, VarId};
use sumout_plot::{Kind, Plot};

use crate::drawing::Drawing;
use crate::{assert_near, draw, model, names};

/// The ends of the 95% and the 50% interval, in order, and the mean.
fn row(drawing: &Drawing, name: &str) -> [f64; 5] {
    let own = drawing.of(name);
    let (line, block, dot) = (&own.parts("95%")[0].lines()[0], own.parts("50%")[0], own.parts("mean")[0]);
    let pixels = [
        line[0][0],
        block.corner()[0],
        block.corner()[0] + block.size()[0],
        line[1][0],
        dot.corner()[0] + 3.0,
    ];
    pixels.map(|pixel| drawing.scale(0).value(pixel))
}

#[test]
fn intervals_are_quantiles() {
    let plot = Plot { kind: Some(Kind::Intervals), ..Plot::default() };
    let drawing = draw(
        &model("real x in [0, 1]\nreal s, y in [0, 2]\nweight x\nrequire y < 1 and s == x + y"),
        &[],
        plot,
    );
    let wanted = [0.025f64.sqrt(), 0.5, 0.75f64.sqrt(), 0.975f64.sqrt(), 2.0 / 3.0];
    row(&drawing, "x").iter().zip(wanted).for_each(|(&found, wanted)| assert_near(found, wanted, 0.002));
    // Below 1, the cdf of the sum is s^3 / 3. It comes from draws.
    assert_near(row(&drawing, "s")[1], 0.75f64.cbrt(), 0.01);
    assert!(drawing.of("s").says("≈") && !drawing.of("x").says("≈") && drawing.parts("map").is_empty());
}

#[test]
fn a_predicate_stands_for_its_atoms() {
    let atoms = model("real \"LIKES(a)\", \"LIKES(b)\", \"LIKED(a)\" in [0, 1]");
    let drawing = draw(
        &atoms,
        &[],
        Plot { kind: Some(Kind::Intervals), variables: &names("Likes"), ..Plot::default() },
    );
    assert_eq!(
        drawing.parts("mean").iter().map(|mean| &mean.owner).collect::<Vec<_>>(),
        ["LIKES(a)", "LIKES(b)"]
    );
}

#[test]
fn atoms_have_their_map_values_and_are_sorted_by_mean() {
    // Each atom has the energy 3 max(0, goal - x) + x, which is least at the goal.
    let goals = [0.2, 0.7];
    let mut atoms = model("param up = 3\nparam down = 1\nreal \"A(low)\", \"A(high)\" in [0, 1]");
    for (parameter, slope, constants) in [(0, -1.0, goals), (1, 1.0, [0.0; 2])] {
        let mut forms = Forms::default();
        (0..2).for_each(|atom| forms.push(&[(VarId(atom), slope)], constants[atom as usize]));
        atoms.rules.push(Rule {
            label: String::new(),
            kind: RuleKind::Soft { parameter, squared: false },
            forms,
        });
    }
    let drawing = draw(&atoms, &[], Plot::default());
    assert_eq!(
        drawing.parts("map").iter().map(|mark| &mark.owner).collect::<Vec<_>>(),
        ["A(high)", "A(low)"]
    );
    for (name, goal) in ["A(low)", "A(high)"].into_iter().zip(goals) {
        assert_near(drawing.scale(0).value(drawing.of(name).parts("map")[0].lines()[0][0][0]), goal, 0.001);
        let below = |x: f64| {
            ((2.0 * x.min(goal)).exp() - 1.0) / 2.0 * (-3.0 * goal).exp() + (-goal).exp()
                - (-x.max(goal)).exp()
        };
        for (x, level) in row(&drawing, name).into_iter().zip([0.025, 0.25, 0.75, 0.975]) {
            assert_near(below(x) / below(1.0), level, 0.002);
        }
    }
    assert!(drawing.says("Exact"));
}
