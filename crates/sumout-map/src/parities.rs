//! Classes of binary variables that are known to be equal or opposite: union-find with a parity on each link.

pub(crate) struct Parities {
    /// Each variable's parent, and whether the two differ. A root is its own parent.
    parents: Vec<(u32, bool)>,
}

impl Parities {
    pub fn new(variables: usize) -> Self {
        Self { parents: (0..variables as u32).map(|variable| (variable, false)).collect() }
    }

    /// The lowest variable of a variable's class, and whether the two differ. Halving the path on the way makes
    /// the amortised cost logarithmic.
    pub fn root(&mut self, mut variable: u32) -> (u32, bool) {
        let mut differs = false;
        loop {
            let (parent, first) = self.parents[variable as usize];
            if parent == variable {
                return (variable, differs);
            }
            let (grandparent, second) = self.parents[parent as usize];
            self.parents[variable as usize] = (grandparent, first ^ second);
            (variable, differs) = (grandparent, differs ^ first ^ second);
        }
    }

    /// Records whether two variables differ. Returns false if that contradicts what is known.
    pub fn tie(&mut self, a: u32, b: u32, differ: bool) -> bool {
        let ((a, flip_a), (b, flip_b)) = (self.root(a), self.root(b));
        let differ = differ ^ flip_a ^ flip_b;
        if a != b {
            self.parents[a.max(b) as usize] = (a.min(b), differ);
        }
        a != b || !differ
    }
}
