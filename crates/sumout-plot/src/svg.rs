//! The few SVG elements that pictures are made of. All text passes through here, and is escaped.
//!
//! Looks are set by attributes, since a style sheet would reach the rest of a page. `data-part` says what a shape stands for.

use std::fmt::{self, Display, Write};

use crate::text;

pub type Point = [f64; 2];

pub const INK: &str = "#1f2933";
pub const MUTED: &str = "#5f6b7a";
pub const LINE: &str = "#9aa5b1";
pub const FAINT: &str = "#e6eaef";
pub const BLUE: &str = "#2b6cb0";
pub const PALE_BLUE: &str = "#a9cbee";
pub const ORANGE: &str = "#c75b12";
pub const PALE_ORANGE: &str = "#f7c491";

/// The longest name in a tooltip, in its own font sizes.
const TOOLTIP: f64 = 150.0;

/// A coordinate, to a tenth of a pixel.
pub struct Px(pub f64);

impl Display for Px {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", (self.0 * 10.0).round() / 10.0 + 0.0)
    }
}

/// How a line of text is set.
#[derive(Clone, Copy)]
pub struct Font {
    size: f64,
    colour: &'static str,
    anchor: Option<&'static str>,
    is_bold: bool,
}

impl Font {
    /// What an element has unless it says otherwise.
    pub const PLAIN: Self = Self::new(11.0, INK);
    pub const SMALL: Self = Self::new(11.0, MUTED);

    pub const fn new(size: f64, colour: &'static str) -> Self {
        Self { size, colour, anchor: None, is_bold: false }
    }

    pub const fn bold(self) -> Self {
        Self { is_bold: true, ..self }
    }

    pub const fn centred(self) -> Self {
        Self { anchor: Some("middle"), ..self }
    }

    pub const fn right(self) -> Self {
        Self { anchor: Some("end"), ..self }
    }

    fn scale(self) -> f64 {
        if self.is_bold { self.size * text::BOLD } else { self.size }
    }

    pub fn width(self, words: &str) -> f64 {
        text::width(words, self.scale())
    }
}

/// Elements, in the order in which they are painted.
#[derive(Default)]
pub struct Svg(pub String);

impl Svg {
    /// Markup that has no text of the user's.
    pub fn raw(&mut self, markup: fmt::Arguments) {
        self.0.write_fmt(markup).expect("a string takes any text");
    }

    /// Starts a group with its own origin, and with a tooltip unless `name` is empty.
    pub fn open(&mut self, [x, y]: Point, name: &str) {
        self.raw(format_args!("\n<g transform=\"translate({} {})\">", Px(x), Px(y)));
        if !name.is_empty() {
            self.tooltip(name);
        }
    }

    pub fn close(&mut self) {
        self.0.push_str("</g>");
    }

    pub fn tooltip(&mut self, words: &str) {
        self.raw(format_args!("<title>{}</title>", text::escaped(&text::fit(words, 1.0, TOOLTIP))));
    }

    /// A line of text on a baseline, shortened to `room` if need be.
    pub fn text(&mut self, [x, y]: Point, font: Font, room: f64, words: &str) {
        self.raw(format_args!("<text x=\"{}\" y=\"{}\"", Px(x), Px(y)));
        if font.size != Font::PLAIN.size {
            self.raw(format_args!(" font-size=\"{}\"", font.size));
        }
        if font.colour != INK {
            self.raw(format_args!(" fill=\"{}\"", font.colour));
        }
        if let Some(anchor) = font.anchor {
            self.raw(format_args!(" text-anchor=\"{anchor}\""));
        }
        let weight = if font.is_bold { " font-weight=\"bold\"" } else { "" };
        self.raw(format_args!("{weight}>{}</text>", text::escaped(&text::fit(words, font.scale(), room))));
    }

    /// A filled rectangle.
    pub fn rect(&mut self, part: &str, corner: Point, size: Point, fill: &str) {
        self.rect_with(part, corner, size, format_args!("fill=\"{fill}\""));
    }

    pub fn rect_with(&mut self, part: &str, [x, y]: Point, [width, height]: Point, looks: fmt::Arguments) {
        let [x, y, width, height] = [x, y, width.max(0.0), height.max(0.0)].map(Px);
        self.start("rect", part);
        self.raw(format_args!(" x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" {looks}/>"));
    }

    pub fn fill(&mut self, part: &str, path: &Path, colour: &str) {
        self.path_with(part, path, format_args!("fill=\"{colour}\""));
    }

    pub fn stroke(&mut self, part: &str, path: &Path, colour: &str, width: f64) {
        self.path_with(
            part,
            path,
            format_args!("fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\""),
        );
    }

    pub fn path_with(&mut self, part: &str, path: &Path, looks: fmt::Arguments) {
        if !path.is_empty() {
            self.start("path", part);
            self.raw(format_args!(" d=\"{}\" {looks}/>", path.0));
        }
    }

    fn start(&mut self, element: &str, part: &str) {
        self.raw(format_args!("<{element}"));
        if !part.is_empty() {
            self.raw(format_args!(" data-part=\"{part}\""));
        }
    }
}

/// The outline of a shape, in absolute coordinates.
#[derive(Default)]
pub struct Path(String);

impl Path {
    /// One open line.
    pub fn through(points: &[Point]) -> Self {
        let mut path = Self::default();
        path.line(points);
        path
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn line(&mut self, points: &[Point]) {
        self.command('M', points);
    }

    pub fn polygon(&mut self, points: &[Point]) {
        self.line(points);
        self.0.push('Z');
    }

    pub fn command(&mut self, letter: char, points: &[Point]) {
        for (at, &[x, y]) in points.iter().enumerate() {
            self.0.push(if at == 0 { letter } else { ' ' });
            write!(self.0, "{},{}", Px(x), Px(y)).expect("a string takes any text");
        }
    }
}

/// A line without the points that move it by under an eighth of a pixel (Douglas and Peucker, 1973).
pub fn simplified(points: &[Point]) -> Vec<Point> {
    let mut kept = points[..points.len().min(1)].to_vec();
    let mut pending = if points.len() > 1 { vec![(0, points.len() - 1)] } else { Vec::new() };
    while let Some((first, last)) = pending.pop() {
        let offsets = (first + 1..last).map(|at| (at, distance(points[at], [points[first], points[last]])));
        match offsets.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((at, offset)) if offset > 0.125 => pending.extend([(at, last), (first, at)]),
            _ => kept.push(points[last]),
        }
    }
    kept
}

/// From a point to a segment.
pub fn distance([x, y]: Point, [a, b]: [Point; 2]) -> f64 {
    let [dx, dy] = [b[0] - a[0], b[1] - a[1]];
    let along = (((x - a[0]) * dx + (y - a[1]) * dy) / (dx * dx + dy * dy).max(1e-18)).clamp(0.0, 1.0);
    (x - a[0] - along * dx).hypot(y - a[1] - along * dy)
}

/// The point at a share of the way from `a` to `b`.
pub fn between(a: Point, b: Point, share: f64) -> Point {
    [0, 1].map(|axis| a[axis] + share * (b[axis] - a[axis]))
}
