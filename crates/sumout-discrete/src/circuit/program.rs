//! The circuit as it runs: the gates that some output needs, on registers that hold a value for each of a few rows.
//!
//! A register is reused once its last reader has run, so that those in use stay in the cache. No lane depends on
//! another, and nothing is fused, so a row gets the same bits in any company and on any processor.

use fearless_simd::{Level, dispatch};

use super::gates::{Entry, Gates, ONE, Operation, SCALED_ORDERS, Term};

/// The rows that run together.
pub(super) const LANES: usize = 16;

type Lanes = [f64; LANES];

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Register(Lanes);

/// A gate. Its terms follow those of the step before: first the `single` ones that have one wire.
struct Step {
    operation: Operation,
    single: u32,
    double: u32,
    result: u32,
}

/// Wires are numbered by their registers here. The constant 1 and the inputs keep their numbers.
pub(super) struct Program {
    steps: Vec<Step>,
    terms: Vec<Term>,
    outputs: Vec<Entry>,
    inputs: usize,
    registers: usize,
}

/// The working memory of one thread.
pub(super) struct Registers {
    values: Vec<Register>,
    /// For each row, the power of two by which the first output is too small.
    exponents: [i64; LANES],
    /// For each row, whether a message spanned too much.
    doubtful: [bool; LANES],
}

impl Registers {
    /// The power of two by which the first output is too small; `None` if the outputs cannot be trusted.
    pub fn exponent(&self, lane: usize) -> Option<i64> {
        (!self.doubtful[lane]).then_some(self.exponents[lane])
    }
}

impl Program {
    pub fn new(gates: &Gates, outputs: &[Entry]) -> Self {
        const UNREAD: usize = 0;
        let first = gates.first as usize;
        // For each wire, the wire of the last gate that reads it.
        let mut last_reader = vec![UNREAD; first + gates.operations.len()];
        outputs.iter().for_each(|output| last_reader[output.wire as usize] = usize::MAX);
        for (gate, terms) in gates.terms.iter().enumerate().rev() {
            if last_reader[first + gate] != UNREAD {
                for wire in terms.iter().flat_map(|term| term.wires) {
                    last_reader[wire as usize] = last_reader[wire as usize].max(first + gate);
                }
            }
        }
        let mut program = Self {
            steps: Vec::new(),
            terms: Vec::new(),
            outputs: Vec::new(),
            inputs: first - 1,
            registers: first,
        };
        let (mut register_of, mut free): (Vec<u32>, _) =
            ((0..last_reader.len() as u32).collect(), Vec::new());
        for ((terms, &operation), own) in gates.terms.iter().zip(&gates.operations).zip(first..) {
            if last_reader[own] == UNREAD {
                continue;
            }
            let placed =
                |term: &Term| Term { wires: term.wires.map(|wire| register_of[wire as usize]), ..*term };
            program.terms.extend(terms.iter().map(placed));
            for wire in terms.iter().flat_map(|term| term.wires).map(|wire| wire as usize) {
                if wire >= first && last_reader[wire] == own {
                    last_reader[wire] = UNREAD;
                    free.push(register_of[wire]);
                }
            }
            let result = free.pop().unwrap_or(program.registers as u32);
            program.registers = program.registers.max(result as usize + 1);
            register_of[own] = result;
            let single = terms.partition_point(|term| term.wires[0] == ONE) as u32;
            program.steps.push(Step { operation, single, double: terms.len() as u32 - single, result });
        }
        program.outputs = outputs
            .iter()
            .map(|&output| Entry { wire: register_of[output.wire as usize], ..output })
            .collect();
        program
    }

    pub fn register_bytes(&self) -> usize {
        self.registers * size_of::<Register>()
    }

    pub fn registers(&self) -> Registers {
        Registers {
            values: vec![Register([1.0; LANES]); self.registers],
            exponents: [0; LANES],
            doubtful: [false; LANES],
        }
    }

    pub fn inputs<'a>(&self, registers: &'a mut Registers) -> impl Iterator<Item = &'a mut Lanes> + use<'a> {
        registers.values[1..=self.inputs].iter_mut().map(|register| &mut register.0)
    }

    pub fn outputs(&self, registers: &Registers, lane: usize) -> impl Iterator<Item = f64> {
        self.outputs
            .iter()
            .map(move |output| output.coefficient * registers.values[output.wire as usize].0[lane])
    }

    /// One output, in every lane.
    #[inline(always)]
    pub fn output(&self, registers: &Registers, index: usize) -> Lanes {
        let Entry { coefficient, wire } = self.outputs[index];
        let mut values = registers.values[wire as usize].0;
        values.iter_mut().for_each(|value| *value *= coefficient);
        values
    }

    /// The outputs after the first form groups of some lengths. Adds to `sums` each one's share of its group, times
    /// the weight of its lane.
    pub fn add_shares(
        &self,
        registers: &Registers,
        lengths: impl Iterator<Item = usize>,
        weights: &Lanes,
        sums: &mut [Lanes],
    ) {
        dispatch!(Level::new(), _simd => self.share_out(registers, lengths, weights, sums));
    }

    #[inline(always)]
    fn share_out(
        &self,
        registers: &Registers,
        lengths: impl Iterator<Item = usize>,
        weights: &Lanes,
        sums: &mut [Lanes],
    ) {
        let mut start = 0;
        for length in lengths {
            let mut totals = [0.0; LANES];
            for at in start..start + length {
                let own = self.output(registers, at + 1);
                (0..LANES).for_each(|lane| totals[lane] += own[lane]);
            }
            let scales: Lanes =
                std::array::from_fn(
                    |lane| if weights[lane] > 0.0 { weights[lane] / totals[lane] } else { 0.0 },
                );
            for (at, sum) in sums.iter_mut().enumerate().skip(start).take(length) {
                let own = self.output(registers, at + 1);
                (0..LANES).for_each(|lane| sum[lane] += scales[lane] * own[lane]);
            }
            start += length;
        }
    }

    pub fn run(&self, registers: &mut Registers) {
        (registers.exponents, registers.doubtful) = ([0; LANES], [false; LANES]);
        dispatch!(Level::new(), _simd => self.run_steps(registers));
    }

    /// Inlined into each level of vector instructions, for the compiler to vectorise.
    #[inline(always)]
    fn run_steps(&self, registers: &mut Registers) {
        let mut terms = &self.terms[..];
        for step in &self.steps {
            let (single, rest) = terms.split_at(step.single as usize);
            let (double, rest) = rest.split_at(step.double as usize);
            terms = rest;
            if let Operation::Scale { counts } = step.operation {
                registers.values[step.result as usize].0 = scale(registers, single, counts);
                continue;
            }
            let mut sum = [0.0; LANES];
            for &Term { coefficient, wires: [_, b] } in single {
                let b = &registers.values[b as usize].0;
                for lane in 0..LANES {
                    sum[lane] += coefficient * b[lane];
                }
            }
            for &Term { coefficient, wires: [a, b] } in double {
                let (a, b) = (&registers.values[a as usize].0, &registers.values[b as usize].0);
                for lane in 0..LANES {
                    sum[lane] += coefficient * a[lane] * b[lane];
                }
            }
            registers.values[step.result as usize].0 = sum;
        }
    }
}

/// For each row, the power of two that brings the greatest of some entries just under `2^SCALED_ORDERS`.
#[inline(always)]
fn scale(registers: &mut Registers, entries: &[Term], counts: bool) -> Lanes {
    let (mut least, mut greatest) = ([f64::INFINITY; LANES], [0.0; LANES]);
    for &Term { coefficient, wires: [_, wire] } in entries {
        let values = &registers.values[wire as usize].0;
        for lane in 0..LANES {
            let value = coefficient * values[lane];
            let positive = if value > 0.0 { value } else { f64::INFINITY };
            greatest[lane] = if value > greatest[lane] { value } else { greatest[lane] };
            least[lane] = if positive < least[lane] { positive } else { least[lane] };
        }
    }
    let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
    let mut factors = [1.0; LANES];
    for lane in (0..LANES).filter(|&lane| greatest[lane] > 0.0) {
        let shift = i64::from(SCALED_ORDERS) - ((greatest[lane].to_bits() >> 52) as i64 - 1022);
        factors[lane] = power(shift);
        registers.doubtful[lane] |= least[lane] * factors[lane] < power(-i64::from(SCALED_ORDERS));
        registers.exponents[lane] -= if counts { shift } else { 0 };
    }
    factors
}
