//! Splits a `TF_CLI_ARGS*` value into words as the engine does.
//!
//! A shell-like splitter will not do: it would hide flags from the gate. Here `#`
//! is text, and an unquoted `;`, `&`, `|`, `<` or `>` drops the rest.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("it has an open quote, a bare parenthesis or a final backslash")]
pub struct Unbalanced;

/// The quoting in force. Backticks and `$( )` run nothing; they only hold a word together.
#[derive(Default, PartialEq)]
struct Quoting {
    single: bool,
    double: bool,
    backtick: bool,
    parenthesis: bool,
}

pub fn split(line: &str) -> Result<Vec<String>, Unbalanced> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut open = Quoting::default();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        let bare = open == Quoting::default();
        let in_quotes = open.single || open.double;
        let mut literal = Some(character);
        match character {
            '\\' if !open.single => literal = Some(characters.next().ok_or(Unbalanced)?),
            ' ' | '\t' | '\r' | '\n' if bare => {
                words.extend(word.take());
                continue;
            }
            ';' | '&' | '|' | '<' | '>' if bare => {
                // In `2>file` the number belongs to the redirection.
                word.take_if(|word| character == '>' && word.starts_with(|c: char| c.is_ascii_digit()));
                break;
            }
            '"' if !open.single && !open.parenthesis => {
                open.double = !open.double;
                literal = None;
            }
            '\'' if !open.double && !open.parenthesis => {
                open.single = !open.single;
                literal = None;
            }
            '`' if !in_quotes && !open.parenthesis => open.backtick = !open.backtick,
            ')' if !in_quotes && !open.backtick => open.parenthesis = !open.parenthesis,
            '(' if !in_quotes && !open.backtick => {
                if open.parenthesis || !word.as_ref().is_some_and(|word| word.ends_with('$')) {
                    return Err(Unbalanced);
                }
                open.parenthesis = true;
            }
            _ => {}
        }
        word.get_or_insert_default().extend(literal);
    }
    words.extend(word);
    if open == Quoting::default() { Ok(words) } else { Err(Unbalanced) }
}

#[cfg(test)]
mod tests {
    use super::{Unbalanced, split};

    #[test]
    fn splits_like_the_engine() {
        let cases: [(&str, &[&str]); 9] = [
            ("-a  -b\t-c\r\n", &["-a", "-b", "-c"]),
            (r#"-target=a["k"]"#, &["-target=a[k]"]),
            (r#"'-target=a["k"]' a\ b"#, &[r#"-target=a["k"]"#, "a b"]),
            (r#"a "" b"#, &["a", "", "b"]),
            ("# -auto-approve", &["#", "-auto-approve"]),
            ("-a; -b", &["-a"]),
            ("-a 2>x -b", &["-a"]),
            ("$(a b) `c d` $X ~ *", &["$(a b)", "`c d`", "$X", "~", "*"]),
            ("", &[]),
        ];
        for (line, words) in cases {
            assert_eq!(split(line).unwrap(), words, "{line}");
        }
    }

    #[test]
    fn rejects_what_the_engine_rejects() {
        for line in ["'a", "\"a", "a\\", "(a)", "a)", "`a"] {
            assert_eq!(split(line), Err(Unbalanced), "{line}");
        }
    }
}
