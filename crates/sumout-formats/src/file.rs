//! From a file, plain or compressed, to its text, and back.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use sumout_model::{Bytes, Error, Result};

/// The most bytes that a file may hold, before and after decompression.
pub(crate) const MAX_FILE_BYTES: u64 = 2_000_000_000;

/// What any compressed file may expand to, and how many times its own size a larger one may. Tables of weights come
/// to 100 times at most, where a file that is made to fill the memory comes to 1,000 or far more.
const MAX_EXPANSION: (u64, u64) = (250_000_000, 200);

/// The most that deflate can expand its input by.
const DEFLATE_RATIO: u64 = 1032;

/// The memory that an xz header may ask for: 256 MiB, four times the need of `xz -9`.
const XZ_MEMORY_KIB: u32 = 256 << 10;

type Sink<'a> = dyn Write + Send + 'a;

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Xz,
    Bzip2,
}

impl Compression {
    const EXTENSIONS: [(&str, Self); 3] = [("gz", Self::Gzip), ("xz", Self::Xz), ("bz2", Self::Bzip2)];

    fn of(path: &Path) -> Option<Self> {
        let extension = extension(path);
        Self::EXTENSIONS
            .into_iter()
            .find(|(known, _)| *known == extension)
            .map(|(_, compression)| compression)
    }

    /// Compresses what `write` writes.
    fn pack<T>(
        self,
        file: &File,
        write: impl FnOnce(&mut Sink) -> Result<T>,
        failed: impl Fn(io::Error) -> Error,
    ) -> Result<T> {
        let (written, finished) = match self {
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(file, flate2::Compression::default());
                (write(&mut encoder)?, encoder.try_finish())
            }
            Self::Xz => {
                let mut encoder =
                    lzma_rust2::XzWriter::new(file, lzma_rust2::XzOptions::default()).map_err(&failed)?;
                (write(&mut encoder)?, encoder.finish().map(drop))
            }
            Self::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(file, bzip2::Compression::default());
                (write(&mut encoder)?, encoder.try_finish())
            }
        };
        finished.map(|()| written).map_err(failed)
    }

    fn decoder<'a>(self, packed: impl BufRead + Send + 'a) -> Box<dyn Read + Send + 'a> {
        match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, XZ_MEMORY_KIB)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
        }
    }

    fn expand(self, packed: &[u8], limit: u64) -> io::Result<Vec<u8>> {
        // The trailer of gzip holds the size, which is believed only as far as the file can back it.
        let promised = packed.last_chunk().map_or(0, |&size| u64::from(u32::from_le_bytes(size)));
        let credible =
            matches!(self, Self::Gzip) && promised <= limit.min(packed.len() as u64 * DEFLATE_RATIO);
        read_all(self.decoder(packed), if credible { promised } else { 0 }, limit)
    }
}

/// The extension under any that names a compression, in lower case.
pub fn content_extension(path: &Path) -> String {
    if Compression::of(path).is_some() { extension(&path.with_extension("")) } else { extension(path) }
}

/// The files that exist with the same name as `path` and this extension, compressed or not.
pub(crate) fn siblings(path: &Path, extension: &str) -> Vec<PathBuf> {
    let plain = if Compression::of(path).is_some() { path.with_extension("") } else { path.to_owned() };
    let packed = Compression::EXTENSIONS.map(|(compression, _)| format!("{extension}.{compression}"));
    let extensions = [extension].into_iter().chain(packed.iter().map(String::as_str));
    extensions.map(|extension| plain.with_extension(extension)).filter(|sibling| sibling.exists()).collect()
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Hands the text of a file to `parser`, and ties any error to the file.
///
/// The text is UTF-8 unless a byte-order mark says UTF-16. Malformed bytes become U+FFFD, which is
/// harmless in a comment and refused in a name.
pub fn parse<T>(path: &Path, parser: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let parsed = bytes(path, MAX_FILE_BYTES, MAX_EXPANSION)
        .and_then(|bytes| parser(&encoding_rs::UTF_8.decode(&bytes).0));
    parsed.map_err(|error| error.in_file(path))
}

/// The text of a file of any size as a stream of UTF-8, decoded as [`parse`] does.
pub(crate) fn stream(path: &Path) -> Result<Box<dyn Read + Send>> {
    let file = File::open(path).map_err(|error| unreadable(&error))?;
    let bytes = match Compression::of(path) {
        Some(compression) => compression.decoder(BufReader::new(file)),
        None => Box::new(file),
    };
    let mut decoding = encoding_rs_io::DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoding.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes)))
}

/// Replaces a file with `text`. See [`replace_file`].
pub fn write_text(path: &Path, text: &str) -> Result<()> {
    replace_file(path, |out| out.write_all(text.as_bytes()).map_err(|error| unwritable(error).in_file(path)))
}

/// Replaces a file in one step with what `write` writes, so that a failure leaves what was there. It is
/// compressed if its extension says so.
pub fn replace_file<T>(path: &Path, write: impl FnOnce(&mut Sink) -> Result<T>) -> Result<T> {
    let failed = |error| unwritable(error).in_file(path);
    // Through a link, the file to replace is its target.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let old = target.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(failed(io::Error::other("it is not a regular file")));
    }
    let draft =
        tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), |name| File::create_new(name));
    let draft = draft.map_err(|error| failed(error.kind().into()))?;
    old.map_or(Ok(()), |old| draft.as_file().set_permissions(old.permissions())).map_err(failed)?;
    let written = match Compression::of(path) {
        Some(compression) => compression.pack(draft.as_file(), write, failed)?,
        None => write(&mut draft.as_file())?,
    };
    draft.as_file().sync_all().and_then(|()| Ok(draft.persist(&target)?)).map_err(failed)?;
    Ok(written)
}

fn unwritable(error: io::Error) -> Error {
    Error::invalid(format!("cannot write the file: {error}"))
}

pub(crate) fn unreadable(error: &io::Error) -> Error {
    Error::invalid(format!("cannot read the file: {error}"))
}

fn bytes(path: &Path, limit: u64, (least, ratio): (u64, u64)) -> Result<Vec<u8>> {
    let stored = File::open(path).and_then(|file| read_all(&file, file.metadata()?.len(), limit));
    let stored = stored.map_err(|error| unreadable(&error))?;
    let Some(compression) = Compression::of(path) else { return Ok(stored) };
    let allowed = least.max(ratio * stored.len() as u64).min(limit);
    compression.expand(&stored, allowed).map_err(|error| {
        let cause = match error.kind() {
            io::ErrorKind::FileTooLarge if allowed < limit => {
                format!("{error} for a compressed file of its size; decompress it first")
            }
            io::ErrorKind::UnexpectedEof => "unexpected end of file".to_owned(),
            _ => error.to_string(),
        };
        Error::invalid(format!("cannot decompress the file as .{}: {cause}", extension(path)))
    })
}

fn read_all(source: impl Read, expected: u64, limit: u64) -> io::Result<Vec<u8>> {
    if expected <= limit {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(expected as usize)?;
        if source.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    let cause = format!("it holds more than the limit of {}", Bytes(limit as f64));
    Err(io::Error::new(io::ErrorKind::FileTooLarge, cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_limit_holds_after_decompression() {
        let file = tempfile::Builder::new().suffix(".gz").tempfile().unwrap();
        let mut encoder = flate2::write::GzEncoder::new(file.as_file(), flate2::Compression::fast());
        encoder.write_all(&[b' '; 5000]).unwrap();
        encoder.finish().unwrap();
        let read = |limit, expansion| bytes(file.path(), limit, expansion).map(|bytes| bytes.len());
        let refusal = |limit, expansion| read(limit, expansion).unwrap_err().to_string();
        assert_eq!([read(5000, (5000, 1)), read(5000, (1, 1000))], [Ok(5000), Ok(5000)]);
        assert!(refusal(4999, (5000, 1)).ends_with("limit of 5.0 kB"));
        assert!(refusal(5000, (4999, 1)).ends_with("decompress it first"));
        assert!(refusal(9, (5000, 1)).starts_with("cannot read"));
    }
}
