//! An SVG picture as a list of elements. Parsing it checks that it is well formed, and safe to put on a page.

use std::collections::HashMap;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;

pub type Point = [f64; 2];

#[derive(Clone, Default)]
pub struct Element {
    pub tag: String,
    pub text: String,
    /// The tooltip of the nearest group that has one.
    pub owner: String,
    attributes: HashMap<String, String>,
    origin: Point,
}

pub struct Drawing {
    pub elements: Vec<Element>,
    pub size: Point,
}

fn numbers(text: &str) -> Vec<f64> {
    text.split([' ', ',', '(', ')']).filter_map(|word| word.parse().ok()).collect()
}

impl Element {
    pub fn get(&self, name: &str) -> &str {
        self.attributes.get(name).map_or("", String::as_str)
    }

    pub fn number(&self, name: &str) -> f64 {
        self.get(name).parse().unwrap()
    }

    /// On the page: the anchor of a text, or the top left of a rectangle.
    pub fn corner(&self) -> Point {
        [self.origin[0] + self.number("x"), self.origin[1] + self.number("y")]
    }

    pub fn size(&self) -> Point {
        [self.number("width"), self.number("height")]
    }

    /// The points of each line of a path, on the page.
    pub fn lines(&self) -> Vec<Vec<Point>> {
        let points = |line: &str| {
            let all = numbers(&line.replace(|own: char| own.is_alphabetic(), " "));
            all.chunks(2).map(|pair| [0, 1].map(|axis| self.origin[axis] + pair[axis])).collect()
        };
        self.get("d").split('M').skip(1).map(points).collect()
    }

    /// Whether a path is filled at a point.
    pub fn covers(&self, [x, y]: Point) -> bool {
        let crosses = |side: &&[Point]| {
            let [a, b] = [side[0], side[1]];
            (a[1] > y) != (b[1] > y) && x < a[0] + (y - a[1]) / (b[1] - a[1]) * (b[0] - a[0])
        };
        self.lines().iter().map(|ring| ring.windows(2).filter(crosses).count()).sum::<usize>() % 2 == 1
    }
}

impl Drawing {
    pub fn parse(svg: &str) -> Self {
        assert!(
            !svg.contains(|own: char| own.is_control() && own != '\n'
                || own == '\u{202e}'
                || own == '\u{ffff}')
        );
        assert!(!svg.contains("NaN") && !svg.contains("inf\"") && !svg.contains("url("));
        let (mut reader, mut open, mut elements) =
            (Reader::from_str(svg), vec![Element::default()], Vec::new());
        loop {
            let (start, is_empty) = match reader.read_event().unwrap() {
                Event::Start(start) => (start, false),
                Event::Empty(start) => (start, true),
                Event::End(_) => {
                    open.pop();
                    continue;
                }
                Event::Eof => break,
                _ => continue,
            };
            let parent = open.last_mut().unwrap();
            let mut element = Element {
                tag: start.name().as_ref().to_owned(),
                attributes: HashMap::new(),
                ..parent.clone()
            };
            assert!(["svg", "title", "g", "rect", "path", "text"].contains(&&*element.tag));
            for attribute in start.attributes().map(Result::unwrap) {
                let name = attribute.key.as_ref().to_owned();
                assert!(!["id", "class", "style", "href"].contains(&&*name) && !name.starts_with("on"));
                element.attributes.insert(name, attribute.value.to_string());
            }
            if let [x, y, ..] = numbers(element.get("transform"))[..] {
                element.origin = [parent.origin[0] + x, parent.origin[1] + y];
            }
            if element.tag == "text" || element.tag == "title" {
                element.text = unescape(&reader.read_text(start.name()).unwrap()).unwrap().into_owned();
                if element.tag == "title" {
                    parent.owner.clone_from(&element.text);
                }
            } else if !is_empty {
                open.push(element.clone());
            }
            elements.push(element);
        }
        assert_eq!(open.len(), 1);
        let size = elements[0].size();
        for element in &elements {
            let points = match &*element.tag {
                "rect" => {
                    vec![element.corner(), [0, 1].map(|axis| element.corner()[axis] + element.size()[axis])]
                }
                "text" => vec![element.corner()],
                _ => element.lines().concat(),
            };
            assert!(points.iter().all(|point| (0..2).all(|axis| (0.0..=size[axis]).contains(&point[axis]))));
        }
        Self { elements, size }
    }

    /// What is drawn for one variable.
    pub fn of(&self, owner: &str) -> Self {
        Self {
            elements: self.elements.iter().filter(|own| own.owner == owner).cloned().collect(),
            size: self.size,
        }
    }

    pub fn parts(&self, part: &str) -> Vec<&Element> {
        self.elements.iter().filter(|own| own.get("data-part") == part).collect()
    }

    pub fn says(&self, words: &str) -> bool {
        self.elements.iter().any(|own| own.tag == "text" && own.text.contains(words))
    }

    /// The scales across and up, from the labels of the ticks.
    pub fn scale(&self, axis: usize) -> Scale {
        let labels = self.elements.iter().filter(|own| own.get("text-anchor") == ["middle", "end"][axis]);
        let tick = |label: &Element| {
            Some([label.corner()[axis] - 4.0 * axis as f64, label.text.replace('−', "-").parse().ok()?])
        };
        let ticks: Vec<_> = labels.filter_map(tick).collect();
        Scale(ticks[0], ticks[ticks.len() - 1])
    }
}

/// Two places with their values.
#[derive(Clone, Copy)]
pub struct Scale(Point, Point);

impl Scale {
    pub fn value(self, pixel: f64) -> f64 {
        self.0[1] + (pixel - self.0[0]) * self.per_pixel()
    }

    pub fn pixel(self, value: f64) -> f64 {
        self.0[0] + (value - self.0[1]) / self.per_pixel()
    }

    pub fn per_pixel(self) -> f64 {
        (self.1[1] - self.0[1]) / (self.1[0] - self.0[0])
    }
}
