//! What every picture has around its body: a heading, the conditions, a key, and what its numbers promise.

use sumout::{Answer, Guarantee};

use crate::svg::{FAINT, Font, INK, MUTED, ORANGE, Path, Point, Px, Svg};
use crate::text;

const MARGIN: f64 = 20.0;
const LEAST_WIDTH: f64 = 420.0;
const LINE_HEIGHT: f64 = 17.0;
const CAPTION: Font = Font::new(12.0, MUTED);

/// A picture without its frame.
#[derive(Default)]
pub struct Page {
    pub title: String,
    pub body: Svg,
    pub size: Point,
    pub key: Vec<(Mark, String)>,
    /// Short sentences for under the key.
    pub notes: Vec<String>,
    /// The largest standard error of a probability or a mean.
    pub std_error: Option<f64>,
}

/// A sign in the key, with its colour.
#[derive(Clone, Copy)]
pub enum Mark {
    Block(&'static str),
    Line(&'static str),
    Dot,
    Diamond,
}

impl Mark {
    /// Draws it around a point.
    pub fn draw(self, svg: &mut Svg, part: &str, [x, y]: Point) {
        match self {
            Self::Block(colour) => svg.rect(part, [x - 7.0, y - 4.5], [14.0, 9.0], colour),
            Self::Line(colour) => {
                svg.stroke(part, &Path::through(&[[x - 7.0, y], [x + 7.0, y]]), colour, 1.8)
            }
            Self::Dot => {
                let looks = format_args!("rx=\"3\" fill=\"#fff\" stroke=\"{INK}\" stroke-width=\"1.3\"");
                svg.rect_with(part, [x - 3.0, y - 3.0], [6.0, 6.0], looks);
            }
            Self::Diamond => {
                let mut path = Path::default();
                // It shows around a dot at the same place.
                path.polygon(&[[x, y - 8.0], [x + 6.5, y], [x, y + 8.0], [x - 6.5, y]]);
                svg.path_with(
                    part,
                    &path,
                    format_args!("fill=\"{ORANGE}\" stroke=\"#fff\" stroke-width=\"0.8\""),
                );
            }
        }
    }
}

/// The whole SVG element.
pub fn finish(answer: &Answer<Page>, title: Option<&str>, conditions: &[String]) -> String {
    let page = &answer.value;
    let (title, room) = (title.unwrap_or(&page.title), page.size[0].max(LEAST_WIDTH));
    let mut svg = Svg::default();
    let mut y = MARGIN + 12.0;
    svg.text([MARGIN, y], Font::new(16.0, INK).bold(), room, title);
    for line in given(conditions, room) {
        y += LINE_HEIGHT;
        svg.text([MARGIN, y + 2.0], CAPTION, room, &line);
    }
    svg.open([MARGIN + ((room - page.size[0]) / 2.0).round(), y + 18.0], "");
    svg.0.push_str(&page.body.0);
    svg.close();
    y += page.size[1] + 24.0;

    let mut x = f64::INFINITY;
    for (mark, meaning) in &page.key {
        let width = 20.0 + Font::PLAIN.width(meaning);
        if x + width > MARGIN + room {
            (x, y) = (MARGIN, y + LINE_HEIGHT);
        }
        mark.draw(&mut svg, "", [x + 7.0, y - 4.0]);
        svg.text([x + 20.0, y], Font::PLAIN, room - 20.0, meaning);
        x += width + 14.0;
    }
    let warnings = answer.warnings.iter().take(3).map(|warning| format!("Warning: {warning}."));
    for note in page.notes.iter().cloned().chain(warnings) {
        for line in wrapped(&note, room) {
            y += LINE_HEIGHT;
            svg.text([MARGIN, y], Font::SMALL, room, &line);
        }
    }
    y += LINE_HEIGHT;
    let colour = if answer.guarantee == Guarantee::Exact { MUTED } else { ORANGE };
    svg.text([MARGIN, y], Font::new(11.0, colour).bold(), room, &promise(answer));

    let [width, height] = [room + 2.0 * MARGIN, y + MARGIN - 4.0].map(f64::ceil);
    let mut whole = Svg::default();
    whole.raw(format_args!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" role=\"img\" \
         font-family=\"Helvetica,Arial,'Liberation Sans',sans-serif\" font-size=\"11\" fill=\"{INK}\" direction=\"ltr\" \
         stroke-linejoin=\"round\">",
        Px(width),
        Px(height)
    ));
    whole.tooltip(title);
    let looks = format_args!("rx=\"6\" fill=\"#fff\" stroke=\"{FAINT}\"");
    whole.rect_with("", [0.5, 0.5], [width - 1.0, height - 1.0], looks);
    whole.0 + &svg.0 + "\n</svg>\n"
}

fn promise(answer: &Answer<Page>) -> String {
    let word = match answer.guarantee {
        Guarantee::Exact => "Exact",
        Guarantee::Bounded => "Bounded, not exact",
        Guarantee::Estimate => "Estimated",
        Guarantee::Heuristic => "Heuristic, with no guarantee",
    };
    let error = answer.value.std_error.filter(|&error| error > 0.0).map(|error| {
        let name = if answer.guarantee == Guarantee::Bounded { "errors" } else { "standard errors" };
        format!("; {name} up to {}", text::rounded(error, error / 10.0))
    });
    format!("{word}, by {}{}", answer.method.name(), error.unwrap_or_default())
}

/// As many of the conditions as fit in two lines, and a count of the rest.
fn given(conditions: &[String], room: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for (at, condition) in conditions.iter().enumerate() {
        let is_last = lines.len() == 2;
        let reserved = if is_last && at + 1 < conditions.len() { 100.0 } else { 8.0 };
        match lines.last_mut() {
            None => lines.push(format!("given {condition}")),
            Some(line) if CAPTION.width(line) + CAPTION.width(condition) + 8.0 + reserved <= room => {
                *line += &format!(", {condition}");
            }
            Some(line) if is_last => {
                *line += &format!(" and {} more", text::count(conditions.len() - at));
                break;
            }
            Some(line) => {
                line.push(',');
                lines.push(condition.clone());
            }
        }
    }
    lines
}

/// A note in a few lines. The last takes what is left.
fn wrapped(note: &str, room: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in note.split(' ') {
        let is_last = lines.len() == 4;
        match lines.last_mut() {
            Some(line) if is_last || Font::SMALL.width(line) + Font::SMALL.width(word) + 4.0 <= room => {
                *line += &format!(" {word}");
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
