//! Pictures of posteriors, as SVG text.
//!
//! ```
//! use sumout::{Evidence, Format, Options, parse_model};
//! use sumout_plot::{Kind, Plot};
//!
//! let model = parse_model("real x, y in [0, 1]\nrequire x < y", Format::Language)?;
//! let answer = Plot::default().draw(&model, &Evidence::default(), &[], &Options::default())?;
//! assert_eq!(answer.value.kind, Kind::Region);
//! assert!(answer.value.svg.starts_with("<svg"));
//! # Ok::<(), sumout::Error>(())
//! ```
//!
//! A picture has its own background, and no ids, styles, scripts or links, so any number can share a page.

mod axis;
mod choice;
mod curve;
mod data;
mod densities;
mod intervals;
mod network;
mod page;
mod region;
mod subject;
mod svg;
mod text;

use std::str::FromStr;
use std::time::Instant;

use sumout::{Answer, Cases, Error, Evidence, Model, Options, Query, Result};

use crate::subject::Subject;

/// What a picture shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The graph of the model, with the posterior of each variable.
    Network,
    /// A panel for each variable: its density or its probabilities, over those of the data.
    Densities,
    /// The support and the joint density of two reals.
    Region,
    /// A row for each real: its central intervals, its mean and, in a hinge-loss model, its MAP value.
    Intervals,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Self] = &[Self::Network, Self::Densities, Self::Region, Self::Intervals];

    /// The word for it in options and answers.
    pub fn name(self) -> &'static str {
        match self {
            Self::Network => "network",
            Self::Densities => "densities",
            Self::Region => "region",
            Self::Intervals => "intervals",
        }
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|kind| kind.name()).collect();
            Error::invalid(format!("there is no picture `{name}`; the kinds are {}", names.join(", ")))
        })
    }
}

/// What to draw. The default suits any model.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plot<'a> {
    /// The picture; `None` chooses one from the model, the variables and the data.
    pub kind: Option<Kind>,
    /// The names of the variables to show. The name of a predicate stands for all its atoms.
    pub variables: &'a [String],
    /// Rows of observations of the model's variables, to draw under the densities.
    pub data: &'a [Cases],
    /// A heading in place of the usual one.
    pub title: Option<&'a str>,
}

/// A finished picture.
#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    /// One `<svg>` element, which is both a file and a part of a page.
    pub svg: String,
    /// What it shows.
    pub kind: Kind,
}

impl Plot<'_> {
    /// Draws the posterior of a model under evidence and conditions. The guarantee is the weakest of the
    /// answers that are shown, and the time limit holds for them all together.
    pub fn draw(
        &self,
        model: &Model,
        evidence: &Evidence,
        given: &[Query],
        options: &Options,
    ) -> Result<Answer<Picture>> {
        let started = Instant::now();
        let named = choice::variables(&model.variables, self.variables)?;
        let subject = Subject::new(model, evidence, given, options)?;
        let kind = choice::kind(self, &subject, &named)?;
        let mut page = options.install(|| match kind {
            Kind::Network => network::draw(&subject, &named),
            Kind::Densities => densities::draw(&subject, &named, self.data),
            Kind::Region => region::draw(&subject, &named),
            Kind::Intervals => intervals::draw(&subject, &named),
        })?;
        page.warnings.extend(subject.lateness());
        let svg = page::finish(&page, self.title, &subject.conditions());
        let mut answer = page.map(|_| Picture { svg, kind });
        answer.seconds.solve = (started.elapsed().as_secs_f64() - answer.seconds.plan).max(0.0);
        Ok(answer)
    }
}
