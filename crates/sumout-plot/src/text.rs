//! Words and numbers for a picture. No font is at hand, so widths are those of Helvetica, and generous outside ASCII.

use unicode_width::UnicodeWidthChar;

/// The widths of the characters from space to tilde, in hundredths of the font's size.
const ASCII_WIDTHS: [u8; 95] = [
    28, 28, 36, 56, 56, 89, 67, 19, 33, 33, 39, 58, 28, 33, 28, 28, 56, 56, 56, 56, 56, 56, 56, 56, 56, 56,
    28, 28, 58, 58, 58, 56, 102, 67, 67, 72, 72, 67, 61, 78, 72, 28, 50, 67, 56, 83, 72, 78, 67, 78, 72, 67,
    61, 72, 67, 94, 67, 67, 61, 28, 28, 28, 47, 56, 33, 56, 56, 50, 56, 56, 28, 56, 56, 22, 22, 50, 22, 83,
    56, 56, 56, 56, 33, 50, 28, 56, 50, 72, 50, 50, 50, 33, 26, 33, 58,
];

/// Room for a font that is a little wider.
const SLACK: f64 = 1.04;

/// How much wider bold text is.
pub const BOLD: f64 = 1.09;

fn advance(character: char) -> f64 {
    let share = match (character, character.width()) {
        (' '..='~', _) => f64::from(ASCII_WIDTHS[character as usize - 32]) / 100.0,
        (_, Some(0)) => 0.1,
        ('±' | '·' | '−', _) => 0.6,
        ('\u{a0}'..='\u{52f}', _) if character.is_uppercase() => 0.85,
        ('\u{a0}'..='\u{6ff}', _) => 0.68,
        // Ligatures of whole phrases, and long dashes.
        ('\u{fdf0}'..='\u{fdfd}' | '\u{2e3a}' | '\u{2e3b}', _) => 4.0,
        ('\u{2600}'..='\u{27bf}' | '\u{10000}'.., _) => 1.3,
        _ => 1.0,
    };
    share * SLACK
}

/// The width of a line at a font size.
pub fn width(text: &str, size: f64) -> f64 {
    size * text.chars().map(advance).sum::<f64>()
}

/// A text that is no wider than `room`. Its middle gives way, since names often differ only at the end.
pub fn fit(text: &str, size: f64, room: f64) -> String {
    if width(text, size) <= room + 1e-6 {
        return text.to_owned();
    }
    let mut left = room / size - advance('…');
    let mut take = |character: &char, kept: f64| {
        let fits = left - advance(*character) >= kept;
        left -= if fits { advance(*character) } else { 0.0 };
        fits
    };
    let head: String = text.chars().take_while(|character| take(character, 0.35 * room / size)).collect();
    let tail: Vec<_> = text.chars().rev().take_while(|character| take(character, 0.0)).collect();
    head.chars().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// A text as the content of an element or an attribute. What XML forbids, what cannot be seen, and what would
/// reorder the text around it becomes the replacement character.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => safe.push_str("&amp;"),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '"' => safe.push_str("&quot;"),
            '\t' | '\n' | '\r' | '\u{2028}' | '\u{2029}' => safe.push(' '),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                safe.push('\u{fffd}')
            }
            _ if character.is_control() => safe.push('\u{fffd}'),
            _ => safe.push(character),
        }
    }
    safe
}

/// A number, rounded to a multiple of the greatest power of ten that is at most `step`.
pub fn rounded(value: f64, step: f64) -> String {
    let place = (step.log10() + 1e-9).floor().clamp(-320.0, 308.0);
    let size = value.abs().log10().floor();
    let text = if value.abs() < 0.5 * 10f64.powf(place) {
        "0".to_owned()
    } else if (-4.0..7.0).contains(&size) || (size >= 7.0 && place <= 0.0) {
        format!("{value:.*}", (-place).clamp(0.0, 20.0) as usize)
    } else {
        format!("{value:.*e}", (size - place).clamp(0.0, 16.0) as usize)
    };
    text.replace('-', "−")
}

/// A number to six digits, without trailing zeros.
pub fn figure(value: f64) -> String {
    let value: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    let is_plain = value == 0.0 || (1e-4..1e7).contains(&value.abs());
    if is_plain { format!("{}", value + 0.0) } else { format!("{value:e}") }.replace('-', "−")
}

/// A mean and a standard deviation, to three digits of the latter.
pub fn spread(mean: f64, variance: f64) -> String {
    if variance > 0.0 {
        let step = variance.sqrt() / 100.0;
        format!("{} ± {}", rounded(mean, step), rounded(variance.sqrt(), step))
    } else {
        figure(mean)
    }
}

/// A probability in percent. Only the impossible is 0, and only the certain 100.
pub fn percent(probability: f64) -> String {
    match probability {
        0.0 => "0%".to_owned(),
        _ if (probability - 1.0).abs() < 1e-12 => "100%".to_owned(),
        0.0..0.0005 => "<0.1%".to_owned(),
        0.9995..1.0 => ">99.9%".to_owned(),
        _ => format!("{:.1}%", 100.0 * probability),
    }
}

/// A count, with commas between its thousands.
pub fn count(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}
