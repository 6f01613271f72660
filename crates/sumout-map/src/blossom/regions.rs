//! The dual solution, as regions that grow and shrink over the graph (Higgott and Gidney's flooder).
//!
//! A region surrounds one terminal, whose number it has, or is a blossom around an odd cycle of regions. Its
//! radius is a dual variable. A covered vertex has a *reach*: how far past it the outermost region extends. An
//! edge is tight when the reaches of its ends add up to its weight. Radii are linear functions of time, and an
//! alarm may ring too early but never too late, so slowing a region down costs nothing.
//!
//! The paper visits a blossom's whole area whenever it forms, shatters or speeds up. Here a blossom takes over
//! the *front* of its largest child, so that only the smaller children are relabelled, and a change of speed
//! visits only the rim. Alarms belong to edges, so a vertex of high degree is not scanned again at each.

use sumout_model::Ragged;

use super::certificate::Dual;
use super::paths::{Link, Paths};
use super::queue::Queue;
use super::{Degree, Instance, NONE, TOTAL_WEIGHT};
use crate::rings::Rings;

/// How fast a radius changes.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Speed {
    Shrinking = -1,
    Still = 0,
    Growing = 1,
}

/// The children of a blossom, each with its link to the next.
pub(super) type Cycle = Vec<(u32, Link)>;

/// What the next alarm brought.
pub(super) enum Event {
    /// Nothing that concerns the matching.
    Quiet,
    /// A growing region, at the link's start, met another region or a closed vertex.
    Touch(Link),
    /// A region has no radius left to lose.
    Vanish(u32),
    /// The dual is unbounded, so there is no solution.
    Unbounded,
}

#[derive(Clone, Copy)]
struct Vertex {
    front: u32,
    /// Its reach, less the level of its front.
    offset: i64,
    /// The terminal from which it was reached, and by which path.
    source: u32,
    path: u32,
    /// The vertex that the same region covered before this one.
    earlier: u32,
}

/// What the vertices of an outermost region share. It has the number of one of their terminals, and that
/// terminal's reach is its level.
#[derive(Clone, Copy)]
struct Front {
    level_at_zero: i64,
    speed: Speed,
    region: u32,
}

#[derive(Clone)]
struct Region {
    front: u32,
    parent: u32,
    /// The level of the front at which the radius is zero.
    floor: i64,
    /// The vertex that it covered last, not counting terminals or what its children cover.
    latest: u32,
    /// The vertices within it.
    size: u32,
    cycle: Cycle,
}

pub(super) struct Regions<'a> {
    instance: &'a Instance<'a>,
    /// For each vertex: the other end, the number and the weight of each edge.
    neighbours: Ragged<(u32, u32, i64)>,
    vertices: Vec<Vertex>,
    fronts: Vec<Front>,
    /// The fronts, which never move, of the vertices that no region covers, and of those that none may cover.
    uncovered: u32,
    closed: u32,
    regions: Vec<Region>,
    spare_regions: Vec<u32>,
    /// The vertices, then an anchor for each front. Its ring has all its vertices that border another front.
    rims: Rings,
    /// An alarm for each edge, then one for each region.
    queue: Queue,
    /// Vertices whose edges may now become tight before their alarms ring.
    unscanned: Vec<u32>,
    pub paths: Paths,
}

impl<'a> Regions<'a> {
    /// Starts with every vertex closed.
    pub fn new(instance: &'a Instance<'a>) -> Self {
        let count = instance.is_terminal.len();
        let (uncovered, closed) = (count as u32, count as u32 + 1);
        let ends = (0..).zip(&instance.edges).flat_map(|(edge, &(a, b, weight))| {
            [(a as usize, (b, edge, weight)), (b as usize, (a, edge, weight))]
        });
        let vertex = |source| Vertex { front: closed, offset: 0, source, path: NONE, earlier: NONE };
        let region =
            |front| Region { front, parent: NONE, floor: 0, latest: NONE, size: 1, cycle: Vec::new() };
        Self {
            instance,
            neighbours: Ragged::grouped(count, ends),
            vertices: (0..uncovered).map(vertex).collect(),
            fronts: (0..=closed)
                .map(|region| Front { level_at_zero: 0, speed: Speed::Still, region })
                .collect(),
            uncovered,
            closed,
            regions: (0..uncovered).map(region).collect(),
            spare_regions: Vec::new(),
            rims: Rings::new(2 * count + 2),
            queue: Queue::new(instance.edges.len() + Self::most(count)),
            unscanned: Vec::new(),
            paths: Paths::default(),
        }
    }

    /// A bound on the numbers of regions: a blossom has three children or more.
    pub fn most(vertices: usize) -> usize {
        vertices + vertices / 2
    }

    /// Gives the terminals of a perfect matching radii that are feasible, even, and tight on an edge each.
    pub fn inflate(&mut self) {
        for (front, edges) in self.fronts.iter_mut().zip(self.neighbours.iter()) {
            front.level_at_zero = edges.iter().map(|&(_, _, weight)| weight / 2).min().unwrap_or(0);
        }
        for (vertex, edges) in self.neighbours.iter().enumerate() {
            let room = edges.iter().map(|&(other, _, weight)| weight - self.level(other)).min();
            self.fronts[vertex].level_at_zero = room.unwrap_or(0);
        }
    }

    /// Lets regions cover a closed vertex or, if it is a terminal, gives it its own.
    pub fn open(&mut self, vertex: u32) {
        let front = if self.instance.is_terminal[vertex as usize] { vertex } else { self.uncovered };
        self.vertices[vertex as usize].front = front;
        self.add_to_rim(vertex);
    }

    pub fn is_closed(&self, vertex: u32) -> bool {
        self.vertices[vertex as usize].front == self.closed
    }

    pub fn degree(&self, vertex: u32) -> usize {
        self.neighbours[vertex as usize].len()
    }

    pub fn neighbours(&self, vertex: u32) -> impl Iterator<Item = u32> {
        self.neighbours[vertex as usize].iter().map(|&(other, ..)| other)
    }

    /// The outermost region around an open terminal.
    pub fn around(&self, terminal: u32) -> u32 {
        self.fronts[self.vertices[terminal as usize].front as usize].region
    }

    /// The regions that are in no blossom.
    pub fn outermost(&self) -> impl Iterator<Item = u32> {
        (0..self.uncovered).filter(|&at| self.vertices[at as usize].front == at).map(|at| self.around(at))
    }

    /// The blossom that a region is a child of.
    pub fn parent(&self, region: u32) -> u32 {
        self.regions[region as usize].parent
    }

    /// The children of a region. A terminal's own has none.
    pub fn cycle(&self, region: u32) -> &[(u32, Link)] {
        &self.regions[region as usize].cycle
    }

    /// The speed of an outermost region.
    pub fn speed(&self, region: u32) -> Speed {
        self.fronts[self.regions[region as usize].front as usize].speed
    }

    /// Changes the speed of an outermost region.
    pub fn set_speed(&mut self, region: u32, speed: Speed) {
        let front = self.regions[region as usize].front;
        if speed > self.speed(region) {
            self.unscanned.extend(self.rims.others(self.uncovered + front));
        }
        self.steer(front, speed);
        self.watch_shrinking(region);
    }

    /// Makes a growing blossom from a cycle of outermost regions.
    pub fn merge(&mut self, cycle: Cycle) -> u32 {
        let children = cycle.iter().map(|&(child, _)| &self.regions[child as usize]);
        let size = children.clone().map(|child| child.size).sum();
        let front = children.max_by_key(|child| child.size).map_or(NONE, |largest| largest.front);
        let floor = self.level(front);
        let blossom = self.spare_regions.pop().unwrap_or(self.regions.len() as u32);
        for &(child, _) in &cycle {
            self.set_speed(child, Speed::Growing);
            self.regions[child as usize].parent = blossom;
            let own = self.regions[child as usize].front;
            if own != front {
                self.steer(own, Speed::Still);
                self.relabel(child, front, self.level(own) - floor, |regions, vertex| {
                    if !regions.rims.is_alone(vertex) {
                        regions.add_to_rim(vertex);
                    }
                });
            }
        }
        self.fronts[front as usize].region = blossom;
        let region = Region { front, parent: NONE, floor, latest: NONE, size, cycle };
        match self.regions.get_mut(blossom as usize) {
            Some(spare) => *spare = region,
            None => self.regions.push(region),
        }
        blossom
    }

    /// Undoes the merging of a blossom that has vanished. The caller then sets the speed of every child.
    pub fn split(&mut self, blossom: u32) -> Cycle {
        let Region { front, floor, .. } = self.regions[blossom as usize];
        let cycle = std::mem::take(&mut self.regions[blossom as usize].cycle);
        for &(child, _) in &cycle {
            self.regions[child as usize].parent = NONE;
            let own = self.regions[child as usize].front;
            self.fronts[own as usize].region = child;
            if own != front {
                self.relabel(child, own, floor - self.level(own), Self::expose);
                // Its rim is about to be scanned, whatever speed it is given.
                self.steer(own, Speed::Growing);
            }
        }
        self.spare_regions.push(blossom);
        cycle
    }

    /// Lets time pass until the next alarm.
    pub fn advance(&mut self) -> Event {
        while let Some(vertex) = self.unscanned.pop() {
            self.scan(vertex);
        }
        match self.queue.pop() {
            Some(alarm) if self.queue.now() <= 3 * TOTAL_WEIGHT => {
                match alarm.checked_sub(self.instance.edges.len() as u32) {
                    Some(region) => self.shrink(region),
                    None => self.cross(alarm),
                }
            }
            _ => Event::Unbounded,
        }
    }

    /// Forgets what was about to happen, once every region is still.
    pub fn rest(&mut self) {
        self.unscanned.clear();
        self.queue.clear();
    }

    /// The radii as they stand.
    pub fn dual(&self) -> Dual {
        let mut dual = Dual::default();
        let mut numbers = vec![Dual::OUTSIDE; self.vertices.len()];
        let mut stack: Vec<_> = self.outermost().map(|region| (region, Dual::OUTSIDE)).collect();
        while let Some((at, around)) = stack.pop() {
            let region = &self.regions[at as usize];
            let level = match self.regions.get(region.parent as usize) {
                Some(parent) if parent.front == region.front => parent.floor,
                _ => self.level(region.front),
            };
            let number = dual.add_set(around, level - region.floor);
            stack.extend(region.cycle.iter().map(|&(child, _)| (child, number)));
            if region.cycle.is_empty() {
                numbers[at as usize] = number;
            }
        }
        let place = |vertex: &Vertex| (numbers[vertex.source as usize], self.reach(vertex));
        dual.places = self.vertices.iter().map(place).collect();
        dual
    }

    fn level(&self, front: u32) -> i64 {
        let front = &self.fronts[front as usize];
        front.level_at_zero + front.speed as i64 * self.queue.now()
    }

    fn reach(&self, vertex: &Vertex) -> i64 {
        vertex.offset + self.level(vertex.front)
    }

    /// Changes the speed of a front but not its level.
    fn steer(&mut self, front: u32, speed: Speed) {
        let front = &mut self.fronts[front as usize];
        front.level_at_zero += (front.speed as i64 - speed as i64) * self.queue.now();
        front.speed = speed;
    }

    /// Moves every vertex within a region to another front, and then visits it.
    fn relabel(&mut self, region: u32, front: u32, shift: i64, visit: impl Fn(&mut Self, u32)) {
        let mut stack = smallvec::SmallVec::<[u32; 16]>::from_slice(&[region]);
        let move_vertex = |regions: &mut Self, at: u32| {
            let vertex = &mut regions.vertices[at as usize];
            (vertex.front, vertex.offset) = (front, vertex.offset + shift);
            visit(regions, at);
        };
        while let Some(region) = stack.pop() {
            stack.extend(self.cycle(region).iter().map(|&(child, _)| child));
            if self.cycle(region).is_empty() {
                move_vertex(self, region);
            }
            let mut covered = self.regions[region as usize].latest;
            while covered != NONE {
                move_vertex(self, covered);
                covered = self.vertices[covered as usize].earlier;
            }
        }
    }

    fn add_to_rim(&mut self, vertex: u32) {
        self.rims.move_after(self.uncovered + self.vertices[vertex as usize].front, vertex);
    }

    /// Notes that a vertex has left a front, which puts it and its neighbours on rims.
    fn expose(&mut self, vertex: u32) {
        self.add_to_rim(vertex);
        self.unscanned.push(vertex);
        for at in 0..self.degree(vertex) {
            let (other, ..) = self.neighbours[vertex as usize][at];
            if self.rims.is_alone(other) {
                self.add_to_rim(other);
            }
        }
    }

    /// How long until an edge is tight, if it is getting tighter.
    #[inline]
    fn time_to_tighten(&self, a: &Vertex, b: &Vertex, weight: i64) -> Option<i64> {
        let speed = |vertex: &Vertex| self.fronts[vertex.front as usize].speed as i32;
        let closing = speed(a) + speed(b);
        (closing > 0 && a.front != b.front).then(|| (weight - self.reach(a) - self.reach(b)) >> (closing - 1))
    }

    /// Sets the alarms of a vertex's edges, and takes it off the rim if they all lead to its own front.
    fn scan(&mut self, at: u32) {
        let (vertex, mut is_on_rim) = (self.vertices[at as usize], false);
        for &(other, edge, weight) in &self.neighbours[at as usize] {
            let other = &self.vertices[other as usize];
            is_on_rim |= other.front != vertex.front;
            if let Some(delay) = self.time_to_tighten(&vertex, other, weight) {
                self.queue.set(edge, delay);
            }
        }
        if !is_on_rim {
            self.rims.remove(at);
        }
    }

    /// Answers the alarm of an edge.
    fn cross(&mut self, edge: u32) -> Event {
        let (a, b, weight) = self.instance.edges[edge as usize];
        let (mut near, mut far, mut target) = (self.vertices[a as usize], self.vertices[b as usize], b);
        match self.time_to_tighten(&near, &far, weight) {
            Some(0) => {}
            later => {
                later.into_iter().for_each(|delay| self.queue.set(edge, delay));
                return Event::Quiet;
            }
        }
        if self.fronts[near.front as usize].speed != Speed::Growing {
            (near, far, target) = (far, near, a);
        }
        let path = self.paths.add(near.path, edge, far.path);
        if far.front != self.uncovered {
            return Event::Touch(Link { from: near.source, to: far.source, path });
        }
        let offset = -self.level(near.front);
        let region = &mut self.regions[self.fronts[near.front as usize].region as usize];
        region.size += 1;
        let earlier = std::mem::replace(&mut region.latest, target);
        self.vertices[target as usize] = Vertex { offset, path, earlier, ..near };
        self.add_to_rim(target);
        self.unscanned.push(target);
        Event::Quiet
    }

    /// How long until a region uncovers a vertex or vanishes, if it is outermost and shrinking.
    fn time_to_shrink(&self, at: u32) -> Option<i64> {
        let region = &self.regions[at as usize];
        let front = &self.fronts[region.front as usize];
        if front.speed != Speed::Shrinking || front.region != at {
            None
        } else if region.latest != NONE {
            Some(self.reach(&self.vertices[region.latest as usize]))
        } else {
            let may_go_negative = self.instance.degree == Degree::One && region.cycle.is_empty();
            (!may_go_negative).then(|| self.level(region.front) - region.floor)
        }
    }

    fn watch_shrinking(&mut self, region: u32) {
        if let Some(delay) = self.time_to_shrink(region) {
            self.queue.set(self.instance.edges.len() as u32 + region, delay);
        }
    }

    /// Answers the alarm of a region.
    fn shrink(&mut self, at: u32) -> Event {
        while self.time_to_shrink(at) == Some(0) {
            let region = &mut self.regions[at as usize];
            let latest = region.latest;
            let Some(vertex) = self.vertices.get_mut(latest as usize) else {
                return Event::Vanish(at);
            };
            (region.latest, region.size) = (vertex.earlier, region.size - 1);
            *vertex = Vertex { front: self.uncovered, offset: 0, source: latest, path: NONE, earlier: NONE };
            self.expose(latest);
        }
        self.watch_shrinking(at);
        Event::Quiet
    }
}
