//! `sumout completions`: a script with which a shell completes commands, options and their values.

use std::io::Write;

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use sumout::{Error, Result};

use crate::arguments::Arguments;
use crate::session::Session;

#[derive(Args)]
#[command(after_help = "\
Examples:
  mkdir -p ~/.local/share/bash-completion/completions
  sumout completions bash > ~/.local/share/bash-completion/completions/sumout

  mkdir -p ~/.zfunc   # and put that folder in `fpath`
  sumout completions zsh > ~/.zfunc/_sumout

  mkdir -p ~/.config/fish/completions
  sumout completions fish > ~/.config/fish/completions/sumout.fish")]
pub struct Completion {
    /// The shell to write for
    shell: Shell,
}

pub fn run(completion: &Completion, session: &Session) -> Result<()> {
    if session.as_json {
        return Err(Error::invalid("a script for a shell has no `--json` form"));
    }
    // The generator panics if it cannot write, so it is given a buffer.
    let mut script = Vec::new();
    clap_complete::generate(completion.shell, &mut Arguments::command(), "sumout", &mut script);
    session.print(|out| out.write_all(&script))
}
