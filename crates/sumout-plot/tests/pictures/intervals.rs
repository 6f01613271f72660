//! Quantiles, means and MAP values against closed forms.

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
