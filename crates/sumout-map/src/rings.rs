//! Circular doubly linked lists over the numbers below a bound.

/// Every item is in exactly one ring, at first alone. All changes take constant time.
pub(crate) struct Rings {
    /// The previous and the next of each item.
    links: Vec<[u32; 2]>,
}

impl Rings {
    pub fn new(items: usize) -> Self {
        Self { links: (0..items as u32).map(|item| [item; 2]).collect() }
    }

    pub fn previous(&self, item: u32) -> u32 {
        self.links[item as usize][0]
    }

    pub fn next(&self, item: u32) -> u32 {
        self.links[item as usize][1]
    }

    pub fn is_alone(&self, item: u32) -> bool {
        self.next(item) == item
    }

    /// Leaves `item` alone in a ring of its own.
    pub fn remove(&mut self, item: u32) {
        let [previous, next] = std::mem::replace(&mut self.links[item as usize], [item; 2]);
        self.links[previous as usize][1] = next;
        self.links[next as usize][0] = previous;
    }

    /// Takes `item` from its ring and puts it after `anchor`, which is another item.
    pub fn move_after(&mut self, anchor: u32, item: u32) {
        self.remove(item);
        let next = std::mem::replace(&mut self.links[anchor as usize][1], item);
        self.links[next as usize][0] = item;
        self.links[item as usize] = [anchor, next];
    }

    /// The rest of the ring of `anchor`.
    pub fn others(&self, anchor: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(self.next(anchor)), |&item| Some(self.next(item)))
            .take_while(move |&item| item != anchor)
    }
}
