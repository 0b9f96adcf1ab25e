//! The spellings of booleans and numbers, and slips in text.

/// YAML 1.1's words, in any letter case.
pub fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    match (is_among(["y", "yes", "true", "on"]), is_among(["n", "no", "false", "off"])) {
        (false, false) => None,
        (is_true, _) => Some(is_true),
    }
}

/// Takes `_` separators and the prefixes `0x`, `0o` and `0b`. A leading zero changes nothing.
pub fn integer(text: &str) -> Option<i128> {
    let text = text.trim();
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !digits.starts_with(|c: char| c.is_ascii_digit()) || digits.contains(['+', '-']) {
        return None;
    }
    let digits = digits.replace('_', "");
    let size = match digits.get(..2) {
        Some("0x" | "0X") => i128::from_str_radix(&digits[2..], 16),
        Some("0o" | "0O") => i128::from_str_radix(&digits[2..], 8),
        Some("0b" | "0B") => i128::from_str_radix(&digits[2..], 2),
        _ => digits.parse(),
    };
    size.ok().map(|size| if text.starts_with('-') { -size } else { size })
}

/// An integer or a finite decimal.
pub fn number(text: &str) -> Option<f64> {
    let decimal = || text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    integer(text).map(|whole| whole as f64).or_else(decimal)
}

/// Whether YAML 1.1 would read `text` as an octal number of another value.
pub fn looks_octal(text: &str) -> bool {
    let digits = text.trim().trim_start_matches('+').as_bytes();
    matches!(digits, [b'0', b'0'..=b'9' | b'_', ..]) && integer(text).is_some_and(|whole| whole > 7)
}

/// Spaces that come with text copied from a web page, and that YAML takes for letters.
pub fn is_odd_space(character: char) -> bool {
    !character.is_ascii() && character.is_whitespace() || matches!(character, '\u{200b}' | '\u{2060}')
}

/// Whether unquoted `text` starts or ends with something that only looks like a space or a quote.
pub fn has_false_edge(text: &str) -> bool {
    let is_false = |character| is_odd_space(character) || matches!(character, '“' | '”' | '‘' | '’');
    text.starts_with(is_false) || text.ends_with(is_false)
}
