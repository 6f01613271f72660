//! Where text goes: standard output, standard error and files.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process;

use sumout::{Error, Result};

/// The bytes that are written at a time.
pub const BLOCK: usize = 1 << 16;

/// Standard output. A reader such as `head` may stop listening, which ends the process and is no error.
pub struct Stdout;

impl Stdout {
    pub fn buffered() -> BufWriter<Self> {
        BufWriter::with_capacity(BLOCK, Self)
    }

    fn end_if_closed(error: &io::Error) {
        if error.kind() == io::ErrorKind::BrokenPipe {
            process::exit(0);
        }
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).inspect_err(Self::end_if_closed)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().inspect_err(Self::end_if_closed)
    }
}

pub fn unwritable(error: impl Display) -> Error {
    Error::invalid(format!("cannot write the output: {error}"))
}

/// Replaces a file in one step, unless `check` fails on the way. Compressing a long text can take minutes.
pub fn write_text(path: &Path, text: &str, check: impl Fn() -> Result<()>) -> Result<()> {
    sumout::replace_file(path, |file| {
        text.as_bytes().chunks(BLOCK).try_for_each(|block| {
            check()?;
            file.write_all(block).map_err(|error| unwritable(error).in_file(path))
        })
    })
}

/// Fails if rows would replace a file that they were made from, which they cannot stand in for.
pub fn keep_inputs<'a>(output: Option<&Path>, mut inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
    let Some((output, Ok(target))) = output.map(|path| (path, path.canonicalize())) else { return Ok(()) };
    if inputs.any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
        return Err(
            Error::invalid("this is an input, which would be lost; name another file").in_file(output)
        );
    }
    Ok(())
}

/// Reports an error, and exits with its status.
pub fn fail(error: &Error) -> ! {
    complain("error", error);
    process::exit(if error.is_out_of_budget() { 3 } else { 2 })
}

pub fn complain(kind: &str, message: impl Display) {
    // If standard error is closed, there is nobody to tell.
    let _ = writeln!(io::stderr(), "{kind}: {message}");
}
