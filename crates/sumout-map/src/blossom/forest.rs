//! The primal side of Edmonds' algorithm: a matching of regions, and the alternating trees that enlarge it.
//!
//! Every unmatched region is the root of a tree. Outer regions grow and inner ones shrink, in all trees at
//! once, and an augmentation dissolves only the trees that it joins, as in Kolmogorov's "Blossom V" (2009).
//!
//! A vertex of high degree would change hands, and be scanned, about as often as it has edges. So in a T-join
//! it starts *closed*: any number of regions may be matched to it, and none may cover it. Once all are matched
//! it opens, and those at it are paired off through it. That leaves at most one unmatched.
//!
//! Events in order of time are scattered over the graph, and on a large one each misses the cache. So the
//! vertices between small blocks also start closed, and the blocks are solved one after another, much as in Wu
//! and Zhong's "Fusion blossom" (2023).

use rustc_hash::FxHashMap;
use sumout_model::{Budget, Error, Result};

use super::blocks::blocks;
use super::certificate::Dual;
use super::paths::Link;
use super::regions::{Cycle, Event, Regions, Speed};
use super::{Degree, Instance, NONE};
use crate::rings::Rings;

/// The highest degree that is open from the start in a T-join, and its growth from each stage to the next.
const FIRST_OPEN_DEGREE: usize = 16;
const DEGREE_GROWTH: usize = 4;

/// Tests use tiny blocks, so that graphs small enough for brute force have several.
const BLOCK_SIZE: usize = if cfg!(test) { 5 } else { 4096 };

const EVENTS_PER_CHECK: u32 = 256;

/// The mate of a root, or the parent of a region that never had one.
const NO_LINK: Link = Link { from: NONE, to: NONE, path: NONE };

/// The edges of an optimum and the dual solution that proves it, or `None` if there is no solution.
pub(super) fn solve(instance: &Instance<'_>, budget: &Budget) -> Result<Option<(Vec<u32>, Dual)>> {
    let mut forest = Forest::new(instance);
    let vertices = instance.is_terminal.len();
    let mut open_degree = FIRST_OPEN_DEGREE;
    if instance.degree == Degree::One {
        forest.regions.inflate();
        open_degree = usize::MAX;
    } else {
        for block in blocks(&forest.regions, vertices, BLOCK_SIZE, open_degree).iter() {
            forest.open(block, Vec::new(), instance.is_terminal);
            if !forest.match_all(budget)? {
                return Ok(None);
            }
        }
    }
    let mut closed: Vec<u32> = (0..vertices as u32).filter(|&at| forest.regions.is_closed(at)).collect();
    while !closed.is_empty() {
        let opening: Vec<u32> =
            closed.extract_if(.., |at| forest.regions.degree(*at) <= open_degree).collect();
        if !opening.is_empty() {
            forest.open(&opening, forest.links_to_closed(), instance.is_terminal);
            if !forest.match_all(budget)? {
                return Ok(None);
            }
        }
        open_degree = open_degree.saturating_mul(DEGREE_GROWTH);
    }
    let chosen = forest.regions.paths.odd_edges(&forest.matched_paths(), instance.edges.len());
    Ok(Some((chosen, forest.regions.dual())))
}

/// The place of an outermost region in the matching and the trees. Its links start within it.
#[derive(Clone, Copy)]
struct Member {
    mate: Link,
    /// For an inner region, the link to the outer one above it.
    parent: Link,
    /// The anchor of its tree, while it is not still.
    tree: u32,
    is_marked: bool,
}

struct Forest<'a> {
    regions: Regions<'a>,
    members: Vec<Member>,
    /// The regions, then an anchor for each vertex. A tree is the ring of the anchor of a terminal of its root.
    trees: Rings,
    unmatched: usize,
}

impl<'a> Forest<'a> {
    fn new(instance: &'a Instance<'a>) -> Self {
        let vertices = instance.is_terminal.len();
        let member = Member { mate: NO_LINK, parent: NO_LINK, tree: NONE, is_marked: false };
        Self {
            regions: Regions::new(instance),
            members: vec![member; Regions::most(vertices)],
            trees: Rings::new(Regions::most(vertices) + vertices),
            unmatched: 0,
        }
    }

    /// The links by which regions are matched to closed vertices.
    fn links_to_closed(&self) -> Vec<Link> {
        let mates = self.regions.outermost().map(|region| self.mate(region));
        mates.filter(|link| self.regions.is_closed(link.to)).collect()
    }

    /// Opens vertices while there are no trees, and plants those that this calls for. The `arrivals` are links
    /// to closed vertices, and include all those to these.
    fn open(&mut self, vertices: &[u32], arrivals: Vec<Link>, is_terminal: &[bool]) {
        vertices.iter().for_each(|&vertex| self.regions.open(vertex));
        let mut waiting = FxHashMap::default();
        for link in arrivals {
            if let Some(other) = waiting.remove(&link.to) {
                let through = self.regions.paths.splice(link, other);
                self.pair(through);
            } else if !self.regions.is_closed(link.to) {
                waiting.insert(link.to, link);
            }
        }
        for &vertex in vertices {
            match (waiting.get(&vertex), is_terminal[vertex as usize]) {
                (Some(&link), true) => self.pair(link),
                (Some(link), false) => self.plant(link.from),
                (None, true) => self.plant(vertex),
                (None, false) => {}
            }
        }
    }

    /// Runs until every region is matched, and tells whether that was possible.
    fn match_all(&mut self, budget: &Budget) -> Result<bool> {
        loop {
            budget.check()?;
            if self.regions.paths.is_full() {
                return Err(Error::OutOfBudget("the matching explored too many paths".into()));
            }
            for _ in 0..EVENTS_PER_CHECK {
                if self.unmatched == 0 {
                    self.regions.rest();
                    return Ok(true);
                }
                match self.regions.advance() {
                    Event::Quiet => {}
                    Event::Touch(link) => self.touch(link),
                    Event::Vanish(region) if self.regions.cycle(region).is_empty() => self.implode(region),
                    Event::Vanish(blossom) => self.shatter(blossom),
                    Event::Unbounded => return Ok(false),
                }
            }
        }
    }

    fn mate(&self, region: u32) -> Link {
        self.members[region as usize].mate
    }

    /// Matches the regions at the ends of a link.
    fn pair(&mut self, link: Link) {
        for link in [link, link.reversed()] {
            self.members[self.regions.around(link.from) as usize].mate = link;
        }
    }

    /// Makes the region around a terminal the root of a new tree.
    fn plant(&mut self, terminal: u32) {
        let root = self.regions.around(terminal);
        self.members[root as usize].mate = NO_LINK;
        self.attach(root, self.members.len() as u32 + terminal, Speed::Growing);
        self.unmatched += 1;
    }

    fn attach(&mut self, region: u32, tree: u32, speed: Speed) {
        self.members[region as usize].tree = tree;
        self.trees.move_after(tree, region);
        self.regions.set_speed(region, speed);
    }

    /// Puts the region at the start of a link into a tree as an inner one, below the link's end.
    fn attach_inner(&mut self, parent: Link, tree: u32) {
        let inner = self.regions.around(parent.from);
        self.members[inner as usize].parent = parent;
        self.attach(inner, tree, Speed::Shrinking);
    }

    fn touch(&mut self, link: Link) {
        if self.regions.is_closed(link.to) {
            return self.augment(link);
        }
        let tree = self.members[self.regions.around(link.from) as usize].tree;
        let other = self.regions.around(link.to);
        let Member { mate, tree: other_tree, .. } = self.members[other as usize];
        match self.regions.speed(other) {
            Speed::Growing if tree == other_tree => self.contract(link),
            Speed::Growing => {
                self.augment(link);
                self.augment(link.reversed());
            }
            _ if self.regions.is_closed(mate.to) => {
                self.augment(link);
                self.pair(link);
            }
            _ => {
                self.attach_inner(link.reversed(), tree);
                self.attach(self.regions.around(mate.to), tree, Speed::Growing);
            }
        }
    }

    /// Matches the outer region at the start of a link along it, flips the path from there to the root, and
    /// dissolves the tree.
    fn augment(&mut self, mut link: Link) {
        let tree = self.members[self.regions.around(link.from) as usize].tree;
        loop {
            let outer = &mut self.members[self.regions.around(link.from) as usize];
            let former = std::mem::replace(&mut outer.mate, link);
            if former.to == NONE {
                break;
            }
            let inner = &mut self.members[self.regions.around(former.to) as usize];
            inner.mate = inner.parent;
            link = inner.parent.reversed();
        }
        while !self.trees.is_alone(tree) {
            let region = self.trees.next(tree);
            self.trees.remove(region);
            self.regions.set_speed(region, Speed::Still);
        }
        self.unmatched -= 1;
    }

    /// Goes up two levels from an outer region that is not a root. Appends the regions left, with their links
    /// upward, and returns the one reached.
    fn climb(&self, outer: u32, path: &mut Cycle) -> u32 {
        let inner = self.regions.around(self.mate(outer).to);
        let parent = self.members[inner as usize].parent;
        path.extend([(outer, self.mate(outer)), (inner, parent)]);
        self.regions.around(parent.to)
    }

    /// The paths from two outer regions of a tree up to their lowest common ancestor, and that ancestor. They
    /// climb in turn, so that the cost is in proportion to the result.
    fn paths_to_ancestor(&mut self, mut ends: [u32; 2]) -> ([Cycle; 2], u32) {
        let mut paths = [Cycle::new(), Cycle::new()];
        ends.iter().for_each(|&end| self.members[end as usize].is_marked = true);
        let mut side = 0;
        let ancestor = loop {
            if self.mate(ends[side]).to != NONE {
                ends[side] = self.climb(ends[side], &mut paths[side]);
                if std::mem::replace(&mut self.members[ends[side] as usize].is_marked, true) {
                    break ends[side];
                }
            }
            side = 1 - side;
        };
        for region in paths.iter().flatten().map(|&(region, _)| region).chain(ends) {
            self.members[region as usize].is_marked = false;
        }
        let overshot = &mut paths[1 - side];
        overshot.truncate(overshot.iter().position(|&(region, _)| region == ancestor).unwrap_or(usize::MAX));
        (paths, ancestor)
    }

    /// Makes a blossom of the cycle that a link closes between two outer regions of one tree.
    fn contract(&mut self, link: Link) {
        let ends = [link.from, link.to].map(|terminal| self.regions.around(terminal));
        let ([descent, mut cycle], ancestor) = self.paths_to_ancestor(ends);
        cycle.extend(descent.iter().rev().map(|(_, up)| (self.regions.around(up.to), up.reversed())));
        cycle.push((ends[0], link));
        cycle.iter().for_each(|&(child, _)| self.trees.remove(child));
        let (blossom, member) = (self.regions.merge(cycle), self.members[ancestor as usize]);
        self.members[blossom as usize] = member;
        self.trees.move_after(member.tree, blossom);
    }

    /// When a terminal's own region vanishes, the regions above and below it meet at the terminal.
    fn implode(&mut self, inner: u32) {
        let Member { mate, parent, .. } = self.members[inner as usize];
        let through = self.regions.paths.splice(mate.reversed(), parent.reversed());
        self.contract(through);
    }

    /// Replaces an inner blossom by the even way round its cycle, and leaves the other children in pairs.
    fn shatter(&mut self, blossom: u32) {
        let Member { mate, parent, tree, .. } = self.members[blossom as usize];
        self.trees.remove(blossom);
        let cycle = self.regions.split(blossom);
        let [entry, exit] = [parent, mate].map(|link| position(&cycle, self.regions.around(link.from)));
        let mut links: Vec<Link> = cycle.iter().map(|&(_, link)| link).collect();
        links.rotate_left(entry);
        let mut length = (exit + links.len() - entry) % links.len();
        if length % 2 == 1 {
            links.reverse();
            links.iter_mut().for_each(|link| *link = link.reversed());
            length = links.len() - length;
        }
        self.attach_inner(parent, tree);
        for pair in links[..length].chunks_exact(2) {
            self.pair(pair[0]);
            self.attach(self.regions.around(pair[0].to), tree, Speed::Growing);
            self.attach_inner(pair[1].reversed(), tree);
        }
        self.pair(mate);
        for &link in links[length + 1..].iter().step_by(2) {
            self.pair(link);
            for terminal in [link.from, link.to] {
                self.regions.set_speed(self.regions.around(terminal), Speed::Still);
            }
        }
    }

    /// The paths that pair up the terminals, found by opening every blossom at its matched terminal.
    fn matched_paths(&self) -> Vec<u32> {
        let mut paths = Vec::new();
        let mut stack: Vec<_> = self.regions.outermost().map(|region| (region, self.mate(region))).collect();
        while let Some((region, mate)) = stack.pop() {
            paths.extend((mate.from < mate.to).then_some(mate.path));
            let mut base = mate.from;
            while base != region {
                let blossom = self.regions.parent(base);
                let cycle = self.regions.cycle(blossom);
                let start = position(cycle, base);
                for at in (start + 1..start + cycle.len()).step_by(2) {
                    let (child, link) = cycle[at % cycle.len()];
                    stack.extend([(child, link), (cycle[(at + 1) % cycle.len()].0, link.reversed())]);
                }
                base = blossom;
            }
        }
        paths
    }
}

/// Where a child is in its cycle.
fn position(cycle: &[(u32, Link)], child: u32) -> usize {
    cycle.iter().take_while(|&&(other, _)| other != child).count()
}
