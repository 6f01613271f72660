//! Hands libFuzzer's inputs to the reader that the environment variable `READER` names. `fuzz/run` starts it.

#![no_main]

use std::sync::LazyLock;

use sumout_fuzz::{READERS, Reader};

static READER: LazyLock<Reader> = LazyLock::new(|| {
    let name = std::env::var("READER").expect("`READER` is set");
    READERS.into_iter().find(|(known, _)| *known == name).expect("`READER` names a reader").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A refusal is a good answer, as long as it can be shown.
    if let Err(error) = READER(bytes) {
        assert!(!error.to_string().is_empty());
    }
});
