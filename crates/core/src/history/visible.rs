//! A line of a file as text that is safe to draw.

use bstr::ByteSlice;

const MAX_LINE_CHARACTERS: usize = 2000;

/// A reviewer must see what a terminal would act on or hide, so those characters become symbols.
pub fn visible(line: &[u8]) -> String {
    let (mut text, mut characters) = (String::new(), line.chars());
    for character in characters.by_ref().take(MAX_LINE_CHARACTERS) {
        match character {
            '\t' => text.push('\t'),
            // Unicode's control pictures, such as ␛, are in the order of the controls.
            '\0'..='\x1f' => text.extend(char::from_u32(0x2400 + u32::from(character))),
            '\x7f'..='\u{9f}'
            | '\u{200b}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}'
            | '\u{feff}' => text += &format!("<U+{:04X}>", u32::from(character)),
            _ => text.push(character),
        }
    }
    match characters.as_bytes().len() {
        0 => text,
        rest => format!("{text}… ({rest} more bytes)"),
    }
}
