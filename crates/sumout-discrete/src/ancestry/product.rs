//! Products of a few small factors, read where they lie. There is no packing, and nothing to set up but strides.

use smallvec::SmallVec;

/// An axis of this many states is worth a loop in vectors.
pub const LONG: usize = 12;

/// A set of the variables that a question touches.
pub type Set = u128;

/// A table or a message. Observed variables have no axis.
pub struct Factor<'a> {
    pub scope: Set,
    /// The position of each variable among those touched, and its stride.
    pub axes: SmallVec<[(u8, u32); 6]>,
    pub entries: Entries<'a>,
}

pub enum Entries<'a> {
    Table(&'a [f64]),
    /// Where they start in the question's buffer.
    Message(usize),
}

/// A position in the entries of a factor.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    entries: &'a [f64],
    at: usize,
    /// The strides of the summed variable, and of the fastest axis of the product.
    strides: [usize; 2],
}

pub fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        first
    })
}

/// Appends the product of some factors to the buffer, over `scope` and summed over one more variable.
pub fn multiply<'a>(
    factors: &[Factor<'a>],
    scope: Set,
    summed: Option<usize>,
    states: &[u32],
    buffer: &mut Vec<f64>,
) -> Factor<'a> {
    let stride = |factor: &Factor<'_>, at: Option<usize>| {
        factor.axes.iter().find(|axis| Some(usize::from(axis.0)) == at).map_or(0, |axis| axis.1 as usize)
    };
    // The longest axis is the fastest, and makes the inner loop.
    let fastest = members(scope).max_by_key(|&at| states[at]);
    let lengths = [summed, fastest].map(|at| at.map_or(1, |at| states[at] as usize));
    let (mut axes, mut entries) = (SmallVec::from_iter(fastest.map(|at| (at as u8, 1))), lengths[1] as u32);
    // For each other axis: its state and its number of states, and the stride of each factor.
    let (mut digits, mut strides) = (SmallVec::<[_; 8]>::new(), SmallVec::<[usize; 32]>::new());
    for at in members(scope).filter(|&at| Some(at) != fastest) {
        axes.push((at as u8, entries));
        entries *= states[at];
        digits.push((0, states[at] as usize));
        factors.iter().for_each(|factor| strides.push(stride(factor, Some(at))));
    }
    let start = buffer.len();
    buffer.resize(start + entries as usize, 0.0);
    let (messages, sums) = buffer.split_at_mut(start);
    let cursor = |factor: &Factor<'a>| {
        let entries = match factor.entries {
            Entries::Table(entries) => entries,
            Entries::Message(start) => &messages[start..],
        };
        Cursor { entries, at: 0, strides: [stride(factor, summed), stride(factor, fastest)] }
    };
    match factors {
        [a] => fill(sums, lengths, [cursor(a)], &mut digits, &strides),
        [a, b] => fill(sums, lengths, [a, b].map(cursor), &mut digits, &strides),
        [a, b, c] => fill(sums, lengths, [a, b, c].map(cursor), &mut digits, &strides),
        [a, b, c, d] => fill(sums, lengths, [a, b, c, d].map(cursor), &mut digits, &strides),
        _ => fill(sums, lengths, factors.iter().map(cursor).collect::<Vec<_>>(), &mut digits, &strides),
    }
    Factor { scope, axes, entries: Entries::Message(start) }
}

/// With the cursors in an array, the loops over them are unrolled.
fn fill<'a>(
    sums: &mut [f64],
    [terms, length]: [usize; 2],
    mut cursors: impl AsMut<[Cursor<'a>]>,
    digits: &mut [(usize, usize)],
    strides: &[usize],
) {
    let cursors = cursors.as_mut();
    let mut products = vec![0.0; if terms.max(length) < LONG { 0 } else { terms.max(length) }];
    for row in sums.chunks_exact_mut(length) {
        if products.is_empty() {
            for term in 0..terms {
                for (column, sum) in row.iter_mut().enumerate() {
                    let entry = |own: &Cursor<'_>| {
                        own.entries[own.at + term * own.strides[0] + column * own.strides[1]]
                    };
                    *sum += cursors.iter().map(entry).product::<f64>();
                }
            }
        } else {
            fill_long(row, terms, cursors, &mut products);
        }
        for (axis, (state, count)) in digits.iter_mut().enumerate() {
            let strides = &strides[axis * cursors.len()..][..cursors.len()];
            *state += 1;
            if state < count {
                cursors.iter_mut().zip(strides).for_each(|(cursor, stride)| cursor.at += stride);
                break;
            }
            *state = 0;
            cursors.iter_mut().zip(strides).for_each(|(cursor, stride)| cursor.at -= stride * (*count - 1));
        }
    }
}

/// Fills a row, in loops along the terms or along the row: whichever is as long as `products`.
fn fill_long(row: &mut [f64], terms: usize, cursors: &[Cursor<'_>], products: &mut [f64]) {
    if row.len() < terms {
        for (column, sum) in row.iter_mut().enumerate() {
            multiply_along(0, column, cursors, products);
            let (fours, rest) = products.as_chunks::<4>();
            let lanes =
                fours.iter().fold([0.0; 4], |sums, four| std::array::from_fn(|at| sums[at] + four[at]));
            *sum = lanes.iter().chain(rest).sum();
        }
    } else {
        for term in 0..terms {
            multiply_along(1, term, cursors, products);
            row.iter_mut().zip(&*products).for_each(|(sum, product)| *sum += product);
        }
    }
}

/// The products along one of the cursors' two axes, at a state of the other.
#[inline]
fn multiply_along(axis: usize, state: usize, cursors: &[Cursor<'_>], products: &mut [f64]) {
    let start = |own: &Cursor<'_>| own.at + state * own.strides[1 - axis];
    let constants = cursors.iter().filter(|own| own.strides[axis] == 0);
    products.fill(constants.map(|own| own.entries[start(own)]).product());
    for own in cursors {
        let (products, entries) = (products.iter_mut(), &own.entries[start(own)..]);
        match own.strides[axis] {
            0 => {}
            1 => products.zip(entries).for_each(|(product, entry)| *product *= entry),
            stride => products.enumerate().for_each(|(at, product)| *product *= entries[at * stride]),
        }
    }
}
