//! The joint density of two reals, in bands of colour within the outline of their support.
//!
//! The density is followed along vertical [`slices`], exactly where that is in reach and otherwise from [`draws`].
//! The slices are then joined, and cut at each level into [`contours`].

mod contours;
mod draws;
mod exact;
mod slices;

use sumout::{Answer, Error, Guarantee, Marginal, Method, Result, VarId};

use self::contours::Mesh;
use self::slices::Slice;
use crate::axis::{self, Axis};
use crate::page::{Mark, Page};
use crate::subject::Subject;
use crate::svg::{Font, INK, LINE, PALE_BLUE, PALE_ORANGE, Path, Point, Px, Svg, simplified};
use crate::text;

const SIDE: f64 = 400.0;
/// The colours of the bands pass through these, from the least density to the greatest.
const RAMP: [[u8; 3]; 5] = [[232, 242, 250], [166, 208, 232], [88, 160, 208], [38, 104, 176], [16, 48, 110]];

pub fn draw(subject: &Subject, named: &[VarId]) -> Result<Answer<Page>> {
    let variables = &subject.model.variables;
    let reals = subject.free_reals(named);
    let (&[x, y], 0 | 2) = (&reals[..], named.len()) else {
        return Err(Error::invalid("a region is of two reals that are not observed: name them"));
    };
    let names = [x, y].map(|real| variables.name(real));
    let found = subject.marginals(&[x, y])?;
    for (real, marginal) in &found.value.marginals {
        if let Marginal::Real { mean, variance: 0.0, .. } = marginal {
            let (name, value) = (variables.name(*real), text::figure(*mean));
            return Err(Error::NoAnswer(format!(
                "`{name}` can only be {value}, so there is no joint density"
            )));
        }
    }
    let mut answer = found.clone().map(|_| Page::default());
    // On a forest, enough draws cost as much as the slices do.
    let is_forest = matches!(found.method, Method::ExactMessages | Method::FittedMessages);
    let is_exact =
        found.guarantee == Guarantee::Exact && (is_forest || subject.can_afford(|_| exact::INTEGRALS)?);
    let attempt = is_exact.then(|| exact::slices(subject, &found));
    let slices = match attempt.map(|slices| subject.if_in_reach(slices)).transpose()?.flatten() {
        Some(slices) => slices,
        None => {
            let draws = subject.draws(&[x, y])?;
            answer.guarantee = Guarantee::Exact;
            answer.inherit(&draws);
            let count = text::count(draws.value[0].len());
            answer.value.notes.push(format!("Smoothed from {count} draws. The support may reach further."));
            draws::slices(subject, [x, y], &draws.value)?
        }
    };
    if slices::extent(&slices)[1] <= f64::MIN_POSITIVE {
        let [x, y] = &names;
        return Err(Error::NoAnswer(format!(
            "`{x}` and `{y}` have no joint density: their mass is on lines"
        )));
    }
    let is_outlined = answer.guarantee == Guarantee::Exact;
    let page = &mut answer.value;
    paint(page, &slices, [&names[0], &names[1]], is_outlined);
    page.title = format!("Joint density of {} and {}", names[0], names[1]);

    let others = variables.ids().filter(|&other| other != x && other != y && !subject.is_fixed(other));
    page.notes.extend(match others.collect::<Vec<_>>()[..] {
        [] => None,
        [one] if variables.is_real(one) => Some(format!("{} is integrated out.", variables.name(one))),
        [one] => Some(format!("{} is summed out.", variables.name(one))),
        ref many => {
            Some(format!("{} other variables are summed or integrated out.", text::count(many.len())))
        }
    });
    Ok(answer)
}

fn paint(page: &mut Page, slices: &[Slice], names: [&str; 2], is_outlined: bool) {
    let [across, up] = slices::ranges(slices).map(|range| Axis { range, length: SIDE });
    let mesh = Mesh::new(slices, |[x, y]| [across.at(x), SIDE - up.at(y)]);
    let peak = slices::extent(slices)[1];
    let values = slices.iter().flat_map(|slice| &slice.curve.points).map(|point| point[1]);
    let least = values.filter(|&value| value != 0.0).fold(peak, f64::min).max(0.0);
    let is_flat = least > (1.0 - 1e-6) * peak;
    let step = axis::round_step(if is_flat { peak } else { peak - least } / 16.0);
    let foot = (least / step).floor() * step;
    // Levels are a little above round numbers, so that rounding cannot scatter a flat stretch over two bands.
    let level = |band: usize| if band == 0 { 0.0 } else { foot + (band as f64 + 1e-3) * step };
    let bands = (1..).find(|&band| level(band) >= peak).unwrap_or(1);

    let (svg, left) = (&mut page.body, up.label_width() + 22.0);
    svg.open([left, 4.0], "");
    for band in 0..bands {
        let colour = if is_flat { PALE_BLUE.to_owned() } else { colour(band, bands) };
        fill(svg, "band", &mesh.above(level(band), |value| value), &colour);
    }
    if slices::extent(slices)[0] < 0.0 {
        fill(svg, "negative", &mesh.above(0.0, |value| -value), PALE_ORANGE);
        page.key.push((Mark::Block(PALE_ORANGE), "negative density".to_owned()));
    }
    svg.rect_with("frame", [0.0, 0.0], [SIDE, SIDE], format_args!("fill=\"none\" stroke=\"{LINE}\""));
    let outline = outline(&mesh.above(0.0, f64::abs));
    if is_outlined && !outline.is_empty() {
        page.key.push((Mark::Line(INK), "edge of the support".to_owned()));
        svg.stroke("support", &outline, INK, 1.4);
    }
    across.draw_below(svg, SIDE);
    up.draw_left(svg, 0.0);
    let label = Font::new(13.0, INK).centred();
    svg.text([SIDE / 2.0, SIDE + 36.0], label, SIDE, names[0]);
    svg.raw(format_args!("<g transform=\"translate({} {}) rotate(-90)\">", Px(11.0 - left), Px(SIDE / 2.0)));
    svg.text([0.0, 0.0], label, SIDE, names[1]);
    svg.close();
    svg.close();
    page.size = [left + SIDE, SIDE + 42.0];
    if is_flat {
        page.key.push((Mark::Block(PALE_BLUE), format!("uniform density {}", text::figure(peak))));
    } else {
        svg.open([left + SIDE + 18.0, 4.0], "");
        page.size[0] += 18.0 + scale(svg, bands, foot, step);
        svg.close();
    }
}

fn fill(svg: &mut Svg, part: &str, rings: &[Vec<Point>], colour: &str) {
    let mut path = Path::default();
    rings.iter().for_each(|ring| path.polygon(&simplified(ring)));
    svg.path_with(part, &path, format_args!("fill=\"{colour}\" fill-rule=\"evenodd\""));
}

/// The rings, without their parts along the frame, where the support goes on.
fn outline(rings: &[Vec<Point>]) -> Path {
    let is_on_frame = |a: &Point, b: &Point| {
        (0..2)
            .any(|axis| [0.0, SIDE].iter().any(|side| (a[axis] - side).abs() + (b[axis] - side).abs() < 0.01))
    };
    let mut path = Path::default();
    for ring in rings {
        simplified(ring)
            .chunk_by(|a, b| !is_on_frame(a, b))
            .filter(|run| run.len() > 1)
            .for_each(|run| path.line(run));
    }
    path
}

/// Draws the colours with their densities, and gives the width that they take.
fn scale(svg: &mut Svg, bands: usize, foot: f64, step: f64) -> f64 {
    let (pitch, mut widest) = ((SIDE - 20.0) / bands as f64, 24.0f64);
    svg.text([0.0, 9.0], Font::SMALL, f64::INFINITY, "density");
    for band in 0..=bands {
        let y = SIDE - pitch * band as f64;
        if band < bands {
            // Each reaches the top, under the next, so that no seam shows.
            svg.rect("scale", [0.0, 20.0], [14.0, y - 20.0], &colour(band, bands));
        }
        let label = text::rounded(foot + step * band as f64, step);
        widest = widest.max(Font::SMALL.width(&label));
        svg.text([19.0, y + 4.0], Font::SMALL, f64::INFINITY, &label);
    }
    19.0 + widest.ceil()
}

fn colour(band: usize, bands: usize) -> String {
    let place = band as f64 / (bands - 1).max(1) as f64 * (RAMP.len() - 1) as f64;
    let below = (place as usize).min(RAMP.len() - 2);
    let [red, green, blue] = [0, 1, 2].map(|channel| {
        let [from, to] = [below, below + 1].map(|stop| f64::from(RAMP[stop][channel]));
        (from + (place - below as f64) * (to - from)).round() as u8
    });
    format!("#{red:02x}{green:02x}{blue:02x}")
}
