//! A thread that watches the work: it draws the progress bar, passes on Ctrl-C, and enforces the time
//! limit where the work cannot, as while a file is read. A short run never waits for it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;
use sumout::{Encoding, Error, Monitor, Options, Progress, Result, Scores};

use crate::numbers::{Rounded, as_cost};

/// How often the thread looks.
const TICK: Duration = Duration::from_millis(50);

/// How long a run goes before it gets a progress bar.
const QUIET: Duration = Duration::from_millis(500);

/// How long the solver has to stop by itself, once it should.
const GRACE: Duration = Duration::from_secs(1);

/// Work that will hand over its best so far is waited for longer: so much, and so many times the time of
/// reading, which tells how long a pass over the model takes.
const ANYTIME_GRACE: (Duration, u32) = (Duration::from_secs(5), 20);

/// A further Ctrl-C ends that wait, unless it comes so soon that it may be the same one, passed on twice.
const ECHO: Duration = Duration::from_millis(200);

const BAR_STEPS: u64 = 1000;
const BAR: &str = "{spinner} {prefix:12} [{bar:30}] {percent:>3}%  {elapsed}";
const SCORES: &str = "{spinner} {prefix}  {wide_msg} {elapsed}";

/// What follows the reading of the files.
pub struct Work {
    /// Whether it has an answer when it is stopped.
    pub is_anytime: bool,
    /// What the model's tables hold, which tells how to show scores.
    pub encoding: Encoding,
}

pub struct Supervisor {
    started: Instant,
    time_limit: Duration,
    monitor: Arc<Monitor>,
    /// Set by Ctrl-C, and cleared once that is seen.
    pressed: Arc<AtomicBool>,
    /// Whether Ctrl-C has its usual effect instead, as it does while the answer is printed.
    is_fatal: Arc<AtomicBool>,
    /// Once the files are read: the work, and how long it has to stop by itself.
    solving: OnceLock<(Work, Duration)>,
    /// Set under the lock of `bar`, so that the thread never cuts off an answer.
    finished: AtomicBool,
    bar: Mutex<Option<ProgressBar>>,
}

impl Supervisor {
    /// Starts watching a run that began at `started`, and is reading its files.
    pub fn start(started: Instant, options: &Options) -> io::Result<Arc<Self>> {
        let supervisor = Arc::new(Self {
            started,
            time_limit: options.time_limit,
            monitor: options.monitor.clone(),
            pressed: Arc::default(),
            is_fatal: Arc::default(),
            solving: OnceLock::new(),
            finished: AtomicBool::default(),
            bar: Mutex::default(),
        });
        signal_hook::flag::register_conditional_default(SIGINT, supervisor.is_fatal.clone())?;
        signal_hook::flag::register(SIGINT, supervisor.pressed.clone())?;
        let watcher = supervisor.clone();
        thread::Builder::new().spawn(move || watcher.watch())?;
        Ok(supervisor)
    }

    /// Notes that the files are read. From here on the work checks its own budget.
    pub fn begin_solving(&self, work: Work) {
        let grace =
            if work.is_anytime { ANYTIME_GRACE.0 + ANYTIME_GRACE.1 * self.started.elapsed() } else { GRACE };
        self.solving.get_or_init(|| (work, grace));
    }

    /// Stops watching, and clears the progress bar.
    pub fn finish(&self) {
        let mut bar = self.lock_bar();
        self.finished.store(true, SeqCst);
        self.is_fatal.store(true, SeqCst);
        clear(&mut bar);
    }

    /// After [`Self::finish`], runs work that has to tidy up if it is stopped. Its check fails after a new Ctrl-C.
    pub fn interruptibly<T>(&self, work: impl FnOnce(&dyn Fn() -> Result<()>) -> T) -> T {
        self.pressed.store(false, SeqCst);
        self.is_fatal.store(false, SeqCst);
        let done = work(&|| if self.pressed.load(SeqCst) { Err(Error::Interrupted) } else { Ok(()) });
        self.is_fatal.store(true, SeqCst);
        done
    }

    fn lock_bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn watch(&self) {
        let (mut overdue_since, mut interrupted_at) = (None, None);
        loop {
            thread::sleep(TICK);
            let mut bar = self.lock_bar();
            if self.finished.load(SeqCst) {
                return;
            }
            let solving = self.solving.get();
            let progress = match self.monitor.progress() {
                _ if solving.is_none() => Progress { phase: "reading", fraction: 0.0 },
                Progress { phase: "", fraction } => Progress { phase: "planning", fraction },
                progress => progress,
            };
            let mut insists = false;
            if self.pressed.swap(false, SeqCst) {
                self.monitor.interrupt();
                insists = interrupted_at.get_or_insert_with(Instant::now).elapsed() > ECHO;
            }
            if let Some(error) = self.reason_to_stop(progress.phase, interrupted_at.is_some())
                && solving.is_none_or(|(_, grace)| {
                    insists || overdue_since.get_or_insert_with(Instant::now).elapsed() > *grace
                })
            {
                clear(&mut bar);
                crate::output::fail(&error);
            }
            if self.started.elapsed() > QUIET {
                let bar = bar.get_or_insert_with(|| new_bar(self.started));
                if let Some((scores, (work, _))) = self.monitor.scores().zip(solving) {
                    bar.set_style(style(SCORES));
                    bar.set_message(standing(scores, work.encoding));
                }
                bar.set_prefix(progress.phase);
                bar.set_position((progress.fraction * BAR_STEPS as f64) as u64);
            }
        }
    }

    fn reason_to_stop(&self, phase: &str, is_interrupted: bool) -> Option<Error> {
        if is_interrupted {
            return Some(Error::Interrupted);
        }
        let out_of_time = self.started.elapsed() > self.time_limit;
        out_of_time
            .then(|| Error::OutOfBudget(format!("the time limit ran out while {phase}, with no answer")))
    }
}

/// A bar on standard error, which stays hidden unless that is a terminal.
fn new_bar(started: Instant) -> ProgressBar {
    ProgressBar::new(BAR_STEPS).with_style(style(BAR)).with_elapsed(started.elapsed())
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is well formed").progress_chars("=> ")
}

/// The best so far, the bound and the gap: as costs for a cost network, and otherwise as logs. Learning has no bound.
pub fn standing(Scores { best, bound }: Scores, encoding: Encoding) -> String {
    let shown =
        |number: f64| if number.abs() < f64::MAX { Rounded(number).to_string() } else { "-".to_owned() };
    if bound.is_nan() {
        return format!("log-likelihood {}", shown(best));
    }
    let (name, [best, bound], gap) = match encoding {
        Encoding::Costs(scale) => ("cost", [best, bound].map(|log| as_cost(log, scale)), bound - best),
        _ => ("ln score", [best, bound], bound - best),
    };
    format!("{name} {}  bound {}  gap {}", shown(best), shown(bound), shown(gap))
}

fn clear(bar: &mut Option<ProgressBar>) {
    if let Some(bar) = bar.take() {
        bar.finish_and_clear();
    }
}

#[cfg(test)]
mod tests {
    use sumout::CostScale;

    use super::*;

    #[test]
    fn the_progress_line_has_the_score_the_bound_and_the_gap() {
        let costs = Encoding::Costs(CostScale { maximise: false, resolution: 1.0, least_log: -99.0 });
        assert_eq!(
            standing(Scores { best: -7.0, bound: -4.5 }, costs),
            "cost 7.000000  bound 4.500000  gap 2.500000"
        );
        let nothing_yet = Scores { best: f64::NEG_INFINITY, bound: 2.0 };
        assert_eq!(standing(nothing_yet, Encoding::Weights), "ln score -  bound 2.000000  gap -");
    }
}
