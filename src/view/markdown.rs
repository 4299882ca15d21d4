//! A review as Markdown, fit for a pull request. Text from a plan only ever appears as code or escaped.

use super::folding::{groups, summary, table, verdict_word};
use super::page::printable;
use crate::review::Review;

/// GitHub takes comments of 65,536 characters.
const MOST_GROUPS: usize = 40;
const MOST_ITEMS: usize = 12;

pub fn escaped(text: &str) -> String {
    let mut safe = String::new();
    let characters: Vec<char> = printable(text).chars().collect();
    for (at, &character) in characters.iter().enumerate() {
        let is_word =
            |at: Option<usize>| at.and_then(|at| characters.get(at)).is_some_and(|c| c.is_alphanumeric());
        let is_inside_word = character == '_' && is_word(at.checked_sub(1)) && is_word(Some(at + 1));
        match character {
            '<' => safe.push_str("&lt;"),
            '@' => safe.push_str("&#64;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '|' | '#' | '~' | '&' | '$' if !is_inside_word => {
                safe.extend(['\\', character])
            }
            _ => safe.push(character),
        }
    }
    safe
}

fn fence_for(text: &str, shortest: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest_run + 1))
}

pub fn code(text: &str) -> String {
    let fence = fence_for(text, 1);
    let padding = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", printable(text))
}

pub fn code_block(language: &str, text: &str) -> String {
    let fence = fence_for(text, 3);
    let lines: Vec<_> = text.lines().map(printable).collect();
    format!("\n{fence}{language}\n{}\n{fence}\n", lines.join("\n"))
}

pub fn code_list(items: &[String]) -> String {
    let listed = items.iter().take(MOST_ITEMS).map(|item| format!("- {}\n", code(item)));
    let more = (items.len() > MOST_ITEMS).then(|| format!("- and {} more\n", items.len() - MOST_ITEMS));
    (!items.is_empty()).then(|| "\n".to_owned()).into_iter().chain(listed).chain(more).collect()
}

pub fn render(review: &Review<'_>) -> String {
    let mut text = format!("## Verdict: {}\n\n{}\n", verdict_word(review.verdict), summary(review));
    if !review.plan.changes.is_empty() {
        text.push('\n');
        for (index, row) in table(review).iter().enumerate() {
            text +=
                &format!("| {} |\n", row.iter().map(|cell| escaped(cell)).collect::<Vec<_>>().join(" | "));
            if index == 0 {
                text += &format!("|---|{}\n", "--:|".repeat(row.len() - 1));
            }
        }
    }
    let groups = groups(review);
    for group in groups.iter().take(MOST_GROUPS) {
        text += &format!("\n### {}\n{}", group.heading(), code_list(&group.objects()));
        for point in group.points() {
            let attributes: Vec<String> =
                point.attributes.iter().take(MOST_ITEMS).map(|name| code(name)).collect();
            let lead = if attributes.is_empty() { String::new() } else { attributes.join(", ") + ": " };
            let advice =
                point.finding.advice.as_ref().map(|advice| format!(" **Advice:** {}.", escaped(advice)));
            text += &format!("\n{lead}{}.{}\n", escaped(&point.finding.message), advice.unwrap_or_default());
            let values = point.values.iter().map(|shown| {
                let holders =
                    shown.holders(group).map(|holders| format!(" on {holders}")).unwrap_or_default();
                format!(
                    "{}: {} -> {}{holders}",
                    shown.attribute, shown.transition.before, shown.transition.after
                )
            });
            text += &code_list(&values.collect::<Vec<_>>());
        }
    }
    if groups.len() > MOST_GROUPS {
        text +=
            &format!("\nAnd {} more kinds of change, none worse than these.\n", groups.len() - MOST_GROUPS);
    }
    let drift: Vec<String> = review
        .real_drift()
        .flat_map(|drift| super::drift::Object::from(drift).lines_with_address())
        .collect();
    if !drift.is_empty() {
        text += &format!("\n### Changed outside\n{}", code_list(&drift));
    }
    if !review.notes.is_empty() {
        text += "\n### Notes\n";
    }
    for note in review.notes.iter().take(MOST_GROUPS) {
        text += &format!("\n{}\n{}", escaped(&note.message), code_list(&note.items));
        text.extend(note.snippet.as_ref().map(|snippet| code_block("hcl", snippet)));
    }
    if review.notes.len() > MOST_GROUPS {
        text += &format!("\nAnd {} more notes.\n", review.notes.len() - MOST_GROUPS);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_span() {
        assert_eq!(code("a`b``c\n# d"), "``` a`b``c\\n# d ```");
        assert_eq!(escaped("<img> a_b _c_ |[x](y) @all"), "&lt;img\\> a_b \\_c\\_ \\|\\[x\\](y) &#64;all");
        assert!(code_block("hcl", "```").starts_with("\n````hcl\n"));
    }
}
