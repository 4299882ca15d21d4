//! Finds the files that a configuration names by a literal path: templates, scripts, sources.

use std::collections::BTreeSet;

use hcl_edit::expr::{Expression, FuncCall};
use hcl_edit::structure::Attribute;
use hcl_edit::template::Element;
use hcl_edit::visit::{self, Visit};

/// Stands for a part of a string that is not known without evaluating it.
const UNKNOWN: char = '\0';

/// Paths relative to the root module. Most name no file; the caller finds out.
#[derive(Debug, Default)]
pub struct Candidates {
    /// Read by the engine while it plans.
    pub read: BTreeSet<String>,
    /// Read by a provider or a provisioner, if at all.
    pub mentioned: BTreeSet<String>,
    /// Written while planning, as `archive_file` does.
    pub written: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Text,
    Source,
    Command,
    Read,
    Written,
}

pub struct Finder<'a> {
    /// What `path.module` is here.
    module: &'a str,
    found: &'a mut Candidates,
    usage: Use,
}

impl<'a> Finder<'a> {
    pub fn new(module: &'a str, found: &'a mut Candidates) -> Self {
        Self { module, found, usage: Use::Text }
    }

    /// For JSON configuration and files that do not parse: every word may be a path.
    pub fn scan_unparsed(&mut self, text: &str) {
        let text =
            text.replace("${path.module}", self.module).replace("${path.root}", ".").replace('\\', " ");
        self.add_words(&text);
    }

    fn add(&mut self, text: &str) {
        let is_whole = !text.is_empty() && text.len() < 1024 && !text.contains([UNKNOWN, '\n']);
        let set = match self.usage {
            Use::Read if is_whole => &mut self.found.read,
            Use::Written if is_whole => &mut self.found.written,
            Use::Source if is_whole => &mut self.found.mentioned,
            // A bare absolute path is most often a place on another machine.
            Use::Text if is_whole && text.contains(['.', '/']) && !text.starts_with('/') => {
                &mut self.found.mentioned
            }
            Use::Command => return self.add_words(text),
            _ => return,
        };
        set.insert(text.to_owned());
    }

    fn add_words(&mut self, command: &str) {
        let is_separator = |c: char| c.is_whitespace() || "\"'`;&|()<=,@".contains(c);
        let spaced = command.replace('>', " > ");
        let words: Vec<&str> = spaced.split(is_separator).filter(|word| !word.is_empty()).collect();
        let is_output = |at: usize| at > 0 && matches!(words[at - 1], ">" | "tee");
        let inputs =
            words.iter().enumerate().filter(|&(at, word)| !is_output(at) && word.contains(['.', '/']));
        let quoted = command
            .split(['"', '\''])
            .skip(1)
            .step_by(2)
            .filter(|text| text.contains(' ') && text.contains('/'));
        let paths =
            inputs.map(|(_, word)| *word).chain(quoted).filter(|path| !path.contains([UNKNOWN, '\n']));
        self.found.mentioned.extend(paths.map(str::to_owned));
    }

    fn render<'e>(&self, elements: impl Iterator<Item = &'e Element>) -> String {
        let mut text = String::new();
        for element in elements {
            match element {
                Element::Literal(literal) => text.push_str(literal),
                Element::Interpolation(part) if matches!(part.expr, Expression::Traversal(_)) => {
                    match part.expr.to_string().trim() {
                        "path.module" => text.push_str(self.module),
                        "path.root" | "path.cwd" => text.push('.'),
                        _ => text.push(UNKNOWN),
                    }
                }
                _ => text.push(UNKNOWN),
            }
        }
        text
    }

    fn as_used(&mut self, usage: Use, expression: &Expression) {
        let outer = std::mem::replace(&mut self.usage, usage);
        self.visit_expr(expression);
        self.usage = outer;
    }
}

impl Visit for Finder<'_> {
    fn visit_attr(&mut self, attribute: &Attribute) {
        let usage = match attribute.key.as_str() {
            "description" | "error_message" => return,
            "command" | "program" | "interpreter" => Use::Command,
            "source" | "script" | "scripts" => Use::Source,
            "output_path" => Use::Written,
            _ => Use::Text,
        };
        self.as_used(usage, &attribute.value);
    }

    fn visit_func_call(&mut self, call: &FuncCall) {
        let name = call.name.name.as_str();
        let reads_file = name == "templatefile" || name.starts_with("file");
        for (index, argument) in call.args.iter().enumerate() {
            self.as_used(if reads_file && index == 0 { Use::Read } else { self.usage }, argument);
        }
    }

    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::String(text) => self.add(text),
            Expression::StringTemplate(template) => self.add(&self.render(template.iter())),
            Expression::HeredocTemplate(heredoc) => self.add(&self.render(heredoc.template.iter())),
            _ => {}
        }
        visit::visit_expr(self, expression);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_are_split_into_words_and_outputs_are_left_out() {
        let body = r#"
            # see NOTES.md
            resource "a" "b" {
              description = "README.md"
              note        = "see README.md"
              remote      = "/var/log/syslog"
              data        = base64encode(templatefile("${path.module}/init tpl", { key = file("id") }))
              other       = file("${var.folder}/x.txt")
              output_path = "out.zip"
              provisioner "local-exec" {
                command = "bash ${path.module}/run.sh ${self.id} >>run.log"
              }
            }
        "#;
        let mut found = Candidates::default();
        Finder::new("mod", &mut found).visit_body(&body.parse().unwrap());
        assert_eq!(Vec::from_iter(&found.read), ["id", "mod/init tpl"]);
        assert_eq!(Vec::from_iter(&found.mentioned), ["mod/run.sh", "see README.md"]);
        assert_eq!(Vec::from_iter(&found.written), ["out.zip"]);
    }
}
