//! A distribution of one variable that is simple to draw from and to adapt: a histogram on a graded mesh.
//!
//! It is VEGAS (Lepage 1978), except that bins are split and never merged, and that neighbours stay alike in
//! width and in mass. So a narrow peak is never flanked by one vast bin that hides its tails. An unbounded end
//! is a bin with a tail like 1/x^2, heavier than that of any weight that decays exponentially. Where a
//! comparison cuts the range there is an edge, and a bin that is proved to be outside the support has no mass.

/// The bins of a bounded real at first, and the number past which no peak is zoomed in on.
const BINS: usize = 32;
const MAX_BINS: usize = 1000;

/// An unbounded side has edges at these powers of two from its centre.
const OCTAVES: std::ops::Range<i32> = -3..31;

/// The least mass of a bin beside that of a neighbour of the same width, unless the reserve is more.
const SHOULDER: f64 = 0.1;

/// The entries of the guide table for each bin.
const GUIDES: usize = 4;

/// A stratum is drawn from uniformly if the logs of the densities of its bins differ by less than this.
const FLAT: f64 = 0.7;

#[derive(Clone, Debug)]
pub(crate) struct Axis {
    /// The state k of a discrete variable is the bin from k to k + 1.
    edges: Vec<f64>,
    /// The probability below each edge.
    below: Vec<f64>,
    /// For each bin: minus the log of the density, and the mass before any adaptation.
    stretch: Vec<f64>,
    first: Vec<f64>,
    /// The edges at which the weight may jump.
    cuts: Vec<f64>,
    /// The bin at each of some evenly spaced levels (Chen and Asau 1974).
    guide: Vec<u32>,
    is_discrete: bool,
}

impl Axis {
    /// Uniform on a bounded range, and very broad on another. The `cuts` are sorted, and inside the range.
    /// `is_possible` may rule out a closed interval.
    pub fn new(
        [low, high]: [f64; 2],
        states: Option<u32>,
        cuts: Vec<f64>,
        mut is_possible: impl FnMut([f64; 2]) -> bool,
    ) -> Self {
        let is_bounded = (high - low).is_finite();
        let centre = [low, high, 0.0].into_iter().find(|end| end.is_finite()).unwrap_or(0.0);
        let unit = (1e-6 * centre.abs()).max(1.0);
        let mesh: Vec<_> = if let Some(states) = states {
            (0..=states).map(f64::from).collect()
        } else if is_bounded {
            (0..BINS).map(|at| low + (high - low) * at as f64 / BINS as f64).chain([high]).collect()
        } else {
            let offsets = OCTAVES.map(|octave| unit * 2f64.powi(octave)).chain([f64::INFINITY]);
            let below = offsets.clone().rev().map(|by| centre - by);
            let all = below.chain([centre]).chain(offsets.map(|by| centre + by));
            all.filter(|edge| (low..=high).contains(edge)).collect()
        };
        // A cut takes the place of an edge that is close to it.
        let is_clear = |three: &&[f64]| {
            let reach = 0.4 * (three[1] - three[0]).min(three[2] - three[1]);
            !cuts.iter().any(|cut| (cut - three[1]).abs() < reach)
        };
        let inner = mesh.windows(3).filter(is_clear).map(|three| three[1]);
        let mut edges: Vec<_> =
            inner.chain([mesh[0], mesh[mesh.len() - 1]]).chain(cuts.iter().copied()).collect();
        edges.sort_unstable_by(f64::total_cmp);
        let share = |ends: &[f64]| {
            let reach = (ends[0] - centre).abs().max((ends[1] - centre).abs());
            if is_bounded {
                ends[1] - ends[0]
            } else {
                (2.0 + (reach / unit).log2().abs().min(32.0)).powi(-2)
            }
        };
        let mut first: Vec<_> = edges.windows(2).map(share).collect();
        let inside = |ends: &[f64]| {
            // Past the rounding of a cut.
            let margin = |end: f64| if end.is_finite() { 1e-14 * end.abs() + 1e-300 } else { 0.0 };
            if states.is_some() {
                [ends[0]; 2]
            } else {
                [ends[0] + margin(ends[0]), ends[1] - margin(ends[1])]
            }
        };
        let possible: Vec<_> = edges.windows(2).map(|ends| is_possible(inside(ends))).collect();
        if possible.contains(&true) {
            first.iter_mut().zip(possible).for_each(|(mass, is_possible)| *mass *= f64::from(is_possible));
        }
        let (first, (below, stretch, guide)) = (normalised(first), Default::default());
        let mut axis = Self { edges, below, stretch, first, cuts, guide, is_discrete: states.is_some() };
        axis.weigh(axis.first.clone());
        axis
    }

    /// Forgets all adaptation. A discrete variable then has the same mass in each state that is possible.
    pub fn reset(&mut self) {
        self.weigh(self.first.clone());
    }

    pub fn bins(&self) -> usize {
        self.first.len()
    }

    pub fn edges(&self) -> &[f64] {
        &self.edges
    }

    pub fn mass(&self, bin: usize) -> f64 {
        self.below[bin + 1] - self.below[bin]
    }

    /// The bin of a value.
    #[inline]
    pub fn locate(&self, value: f64) -> usize {
        if self.is_discrete {
            value as usize
        } else {
            self.edges[1..self.bins()].partition_point(|&edge| edge <= value)
        }
    }

    /// The quantile at a level in [0, 1), and minus the log of the density there.
    pub fn quantile(&self, level: f64) -> (f64, f64) {
        let (value, [stretch, _]) = self.quantile_beside(self, level);
        (value, stretch)
    }

    /// The quantile, and minus the logs of this density and of another that has the same bins.
    #[inline(always)]
    pub fn quantile_beside(&self, other: &Self, level: f64) -> (f64, [f64; 2]) {
        let bin = self.bin_at(level);
        let (value, stretch) = self.within(bin, (level - self.below[bin]) / self.mass(bin));
        (value, [stretch + self.stretch[bin], stretch + other.stretch[bin]])
    }

    /// The same distribution, on the bins of an axis that was adapted from it.
    pub fn on_bins_of(&self, finer: &Self) -> Self {
        let mass = |bin: usize| finer.width(bin) * (-self.stretch[self.locate(finer.edges[bin])]).exp();
        let mut refined = finer.clone();
        refined.weigh((0..finer.bins()).map(mass).collect());
        refined
    }

    #[inline(always)]
    fn bin_at(&self, level: f64) -> usize {
        let mut bin = self.guide[(level * self.guide.len() as f64) as i32 as usize] as usize;
        bin += usize::from(self.below[bin + 1] <= level);
        while self.below[bin + 1] <= level {
            bin += 1;
        }
        bin
    }

    /// A point in each of so many strata of about equal mass, with the log of the length that it stands for.
    /// `uniform` draws from [0, 1).
    pub fn stratified(&self, strata: usize, mut uniform: impl FnMut() -> f64) -> (Vec<f64>, Vec<f64>) {
        let mut levels: Vec<_> = (0..=strata).map(|at| at as f64 / strata as f64).collect();
        for level in self.cuts.iter().map(|&cut| self.below[self.locate(cut)]) {
            let nearest = (level * strata as f64).round() as usize;
            if 0 < nearest && nearest < strata {
                levels[nearest] = level;
            }
        }
        let node = |ends: &[f64]| {
            let [from, to] = [ends[0], ends[1].next_down().max(ends[0])];
            let logs = &self.stretch[self.bin_at(from)..=self.bin_at(to)];
            let [low, high] = [from, to].map(|level| self.quantile(level).0);
            // The steps of the density would only add noise.
            if ends[1] - ends[0] > 1e-6
                && logs.iter().all(|log| (log - logs[0]).abs() < FLAT)
                && [self.edges[self.bin_at(from)], self.edges[self.bin_at(to) + 1]]
                    .iter()
                    .all(|edge| edge.is_finite())
            {
                return (low + (high - low) * uniform(), (high - low).ln());
            }
            let (value, stretch) = self.quantile((from + (to - from) * uniform()).min(to));
            (value, stretch + (ends[1] - ends[0]).ln())
        };
        levels.windows(2).map(node).unzip()
    }

    /// The value so far through a bin, and the log of how much an unbounded bin is stretched there.
    #[inline(always)]
    pub fn within(&self, bin: usize, share: f64) -> (f64, f64) {
        let (low, high) = (self.edges[bin], self.edges[bin + 1]);
        if self.is_discrete {
            return (low, 0.0);
        }
        if (high - low).is_finite() {
            return (low + share * (high - low), 0.0);
        }
        self.in_tail(bin, share)
    }

    #[cold]
    fn in_tail(&self, bin: usize, share: f64) -> (f64, f64) {
        let (low, high) = (self.edges[bin], self.edges[bin + 1]);
        let (edge, side, rest) = if low.is_finite() { (low, 1.0, 1.0 - share) } else { (high, -1.0, share) };
        let rest = rest.max(1e-20);
        (edge + side * self.width(bin) * (1.0 - rest) / rest, -2.0 * rest.ln())
    }

    /// The width of a bin, or the scale of an unbounded one.
    pub fn width(&self, bin: usize) -> f64 {
        let (low, high) = (self.edges[bin], self.edges[bin + 1]);
        if (high - low).is_finite() { high - low } else { low.abs().min(high.abs()) }
    }

    /// Moves a share `trust` of the way to a histogram, and keeps a share `reserve` of the first distribution.
    /// Returns whether some bin was split.
    pub fn adapt(&mut self, histogram: &[f64], trust: f64, reserve: f64) -> bool {
        let total: f64 = histogram.iter().sum();
        if !total.is_normal() {
            return false;
        }
        let blend = |bin: usize| trust * histogram[bin] / total + (1.0 - trust) * self.mass(bin);
        let mut masses: Vec<_> =
            (0..self.bins()).map(|bin| blend(bin).max(reserve * self.first[bin])).collect();
        let upward = (1..if self.is_discrete { 0 } else { self.bins() }).map(|bin| (bin, bin - 1));
        for (bin, neighbour) in upward.clone().chain(upward.rev().map(|(above, below)| (below, above))) {
            let narrowing = (self.width(bin) / self.width(neighbour)).min(1.0);
            masses[bin] = masses[bin].max(SHOULDER.max(reserve) * narrowing * masses[neighbour]);
        }
        let (mut masses, before) = (normalised(masses), self.bins());
        if !self.is_discrete {
            let most_parts = if self.bins() < MAX_BINS { 8 } else { 1 };
            self.split(&mut masses, |_, masses, bin| {
                ((masses[bin] * BINS as f64 / 2.0).ceil() as usize).min(most_parts)
            });
            let is_coarse = |axis: &Self, bin: usize| {
                let mut neighbours =
                    [bin.wrapping_sub(1), bin + 1].into_iter().filter(|&at| at < axis.bins());
                neighbours.any(|at| axis.width(bin) > 4.5 * axis.width(at))
            };
            while self.split(&mut masses, |axis, _, bin| 1 + usize::from(is_coarse(axis, bin))) {}
        }
        self.weigh(masses);
        self.bins() > before
    }

    /// Splits each bin into equal parts, as far as doubles allow.
    fn split(&mut self, masses: &mut Vec<f64>, parts: impl Fn(&Self, &[f64], usize) -> usize) -> bool {
        let (mut edges, mut first, mut shares) = (Vec::new(), Vec::new(), Vec::new());
        for (bin, ends) in self.edges.windows(2).enumerate() {
            let width = ends[1] - ends[0];
            let is_divisible = width.is_finite() && width > 1e-12 * ends[0].abs();
            let parts = if is_divisible { parts(self, masses, bin).max(1) } else { 1 };
            edges.push(ends[0]);
            edges.extend((1..parts).map(|part| ends[0] + width * part as f64 / parts as f64));
            first.resize(edges.len(), self.first[bin] / parts as f64);
            shares.resize(edges.len(), masses[bin] / parts as f64);
        }
        edges.push(self.edges[self.bins()]);
        let has_split = first.len() > self.bins();
        (self.edges, self.first, *masses) = (edges, first, shares);
        has_split
    }

    fn weigh(&mut self, masses: Vec<f64>) {
        // A smaller mass would be lost in the running sum.
        let (least, mut total) = (1e-12 * masses.iter().sum::<f64>(), 0.0);
        self.below = vec![0.0];
        for (mass, &first) in masses.iter().zip(&self.first) {
            total += if first > 0.0 { mass.max(least) } else { 0.0 };
            self.below.push(total);
        }
        self.below.iter_mut().for_each(|below| *below /= total);
        // A power of two, so that scaling a level by it is exact.
        let guides = (GUIDES * self.bins()).next_power_of_two();
        let bin_at =
            |at: usize| self.below[1..].partition_point(|&below| below <= at as f64 / guides as f64) as u32;
        self.guide = (0..guides).map(bin_at).collect();
        self.stretch = (0..self.bins()).map(|bin| (self.width(bin) / self.mass(bin)).ln()).collect();
    }
}

fn normalised(mut masses: Vec<f64>) -> Vec<f64> {
    let total: f64 = masses.iter().sum();
    masses.iter_mut().for_each(|mass| *mass /= total);
    masses
}
