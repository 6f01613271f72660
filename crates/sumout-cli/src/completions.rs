//! `sumout completions`: a script with which a shell completes commands, options and their values.

use std::io::{self, Write};

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::arguments::Arguments;

#[derive(Args)]
#[command(after_help = "\
Examples:
  sumout completions bash > ~/.local/share/bash-completion/completions/sumout
  sumout completions zsh > ~/.zfunc/_sumout
  sumout completions fish > ~/.config/fish/completions/sumout.fish")]
pub struct Completion {
    /// The shell to write for
    shell: Shell,
}

pub fn write(completion: &Completion) -> io::Result<()> {
    // The generator panics if it cannot write, so it is given a buffer.
    let mut script = Vec::new();
    clap_complete::generate(completion.shell, &mut Arguments::command(), "sumout", &mut script);
    io::stdout().write_all(&script).and_then(|()| io::stdout().flush())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words of a command line, up to a redirection or a comment.
    fn words(line: &str) -> Vec<&str> {
        let parts = line.split('\'').enumerate();
        let words = parts
            .flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
        words.take_while(|word| ![">", "|", "#"].contains(word)).collect()
    }

    #[test]
    fn every_command_has_examples_that_it_accepts() {
        for command in Arguments::command().get_subcommands() {
            let (name, help) =
                (command.get_name(), command.get_after_help().map(ToString::to_string).unwrap_or_default());
            let examples: Vec<_> =
                help.lines().map(words).filter(|words| words.starts_with(&["sumout", name])).collect();
            assert!(!examples.is_empty(), "`{name}` has no example");
            for example in examples {
                Arguments::command()
                    .try_get_matches_from(&example)
                    .unwrap_or_else(|error| panic!("{example:?}: {error}"));
            }
        }
    }
}
