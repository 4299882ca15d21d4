//! Finds the files that a configuration names by a literal path: templates, scripts, sources.

use std::collections::BTreeSet;

use hcl_edit::expr::{Expression, FuncCall};
use hcl_edit::structure::{Attribute, Block};
use hcl_edit::template::Element;
use hcl_edit::visit::{self, Visit};

/// Stands for a part of a string that is not known without evaluating it.
const UNKNOWN: char = '\0';
/// The word after one of these is a file, even with no dot or slash in it.
const INTERPRETERS: [&str; 6] = ["sh", "bash", "python", "python3", "source", "-f"];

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
    Prose,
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
    /// The `working_dir` of the enclosing block.
    working_folder: Option<String>,
}

impl<'a> Finder<'a> {
    pub fn new(module: &'a str, found: &'a mut Candidates) -> Self {
        Self { module, found, usage: Use::Text, working_folder: None }
    }

    /// For JSON configuration and files that do not parse: every word may be a path.
    pub fn scan_unparsed(&mut self, text: &str) {
        let text =
            text.replace("${path.module}", self.module).replace("${path.root}", ".").replace('\\', " ");
        self.add_words(&text);
    }

    fn add(&mut self, text: &str) {
        let set = match self.usage {
            Use::Command => return self.add_words(text),
            Use::Read => &mut self.found.read,
            Use::Written => &mut self.found.written,
            Use::Source => &mut self.found.mentioned,
            // A bare absolute path is most often a place on another machine.
            Use::Text if text.contains(['.', '/']) && !text.starts_with('/') => &mut self.found.mentioned,
            Use::Text | Use::Prose => return,
        };
        set.extend(best_guess(text, self.module));
    }

    fn add_words(&mut self, command: &str) {
        let is_separator = |c: char| c.is_whitespace() || "\"'`;&|()<=,@".contains(c);
        let spaced = command.replace('>', " > ").replace("%s", &UNKNOWN.to_string());
        let words: Vec<&str> =
            std::iter::once("").chain(spaced.split(is_separator).filter(|word| !word.is_empty())).collect();
        let after = |before: &'static [&str]| {
            words.windows(2).filter(move |pair| before.contains(&pair[0])).map(|pair| pair[1])
        };
        let outputs: Vec<&str> = after(&[">", "tee"]).collect();
        let with_spaces = command.split(['"', '\'']).skip(1).step_by(2).filter(|text| text.contains(' '));
        let pathlike = words
            .iter()
            .copied()
            .chain(with_spaces)
            .filter(|word| word.contains(['.', '/']) && !outputs.contains(word));
        let folders: Vec<String> =
            after(&["cd"]).map(str::to_owned).chain(self.working_folder.clone()).collect();
        for path in pathlike.chain(after(&INTERPRETERS)) {
            let elsewhere = folders.iter().map(|folder| format!("{folder}/{path}"));
            let guesses =
                elsewhere.chain([path.to_owned()]).filter_map(|path| best_guess(&path, self.module));
            self.found.mentioned.extend(guesses);
        }
    }

    /// A string, with what needs evaluating as [`UNKNOWN`].
    fn render(&self, expression: &Expression) -> String {
        let of_elements = |elements: &mut dyn Iterator<Item = &Element>| {
            let parts = elements.map(|element| match element {
                Element::Literal(literal) => literal.as_str().to_owned(),
                Element::Interpolation(part) => self.render(&part.expr),
                Element::Directive(_) => UNKNOWN.to_string(),
            });
            parts.collect()
        };
        match expression {
            Expression::String(text) => text.as_str().to_owned(),
            Expression::StringTemplate(template) => of_elements(&mut template.iter()),
            Expression::HeredocTemplate(heredoc) => of_elements(&mut heredoc.template.iter()),
            Expression::FuncCall(call) if call.name.name.as_str() == "abspath" => {
                call.args.iter().map(|path| self.render(path)).collect()
            }
            Expression::Traversal(_) => match expression.to_string().trim() {
                "path.module" => self.module.to_owned(),
                "path.root" | "path.cwd" => ".".to_owned(),
                _ => UNKNOWN.to_string(),
            },
            _ => UNKNOWN.to_string(),
        }
    }

    fn as_used(&mut self, usage: Use, expression: &Expression) {
        let outer = std::mem::replace(&mut self.usage, usage);
        self.visit_expr(expression);
        self.usage = outer;
    }
}

/// A folder that is not known is most often the module's own. A wrong guess only binds one file more.
fn best_guess(text: &str, module: &str) -> Option<String> {
    let path = match text.strip_prefix(UNKNOWN) {
        Some(rest) if rest.starts_with('/') => format!("{module}{rest}"),
        _ => text.to_owned(),
    };
    Some(path).filter(|path| (1..1024).contains(&path.len()) && !path.contains([UNKNOWN, '\n']))
}

impl Visit for Finder<'_> {
    fn visit_block(&mut self, block: &Block) {
        let folder = block.body.get_attribute("working_dir").map(|folder| self.render(&folder.value));
        let outer = std::mem::replace(&mut self.working_folder, folder);
        visit::visit_block(self, block);
        self.working_folder = outer;
    }

    fn visit_attr(&mut self, attribute: &Attribute) {
        let usage = match attribute.key.as_str() {
            "description" | "error_message" => Use::Prose,
            "command" | "program" | "interpreter" => Use::Command,
            "source" | "source_file" | "source_path" | "local_ovf_path" | "script" | "scripts" => Use::Source,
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
        if matches!(
            expression,
            Expression::String(_) | Expression::StringTemplate(_) | Expression::HeredocTemplate(_)
        ) {
            self.add(&self.render(expression));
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
        assert_eq!(Vec::from_iter(&found.read), ["id", "mod/init tpl", "mod/x.txt"]);
        assert_eq!(Vec::from_iter(&found.mentioned), ["mod/run.sh", "see README.md"]);
        assert_eq!(Vec::from_iter(&found.written), ["out.zip"]);
    }

    #[test]
    fn finds_a_script_however_the_command_reaches_it() {
        let cases = [
            (r#"working_dir = "${path.module}/bin"\ncommand = "sh ./a.sh""#, "mod/bin/./a.sh"),
            (r#"command = "sh ${abspath(path.module)}/a.sh""#, "mod/a.sh"),
            (r#"command = "cd bin && sh a.sh""#, "bin/a.sh"),
            (r#"command = "sh bootstrap""#, "bootstrap"),
            (r#"command = format("sh %s/a.sh", path.module)"#, "mod/a.sh"),
            (r#"command = "sh 'my scripts/a.sh'""#, "my scripts/a.sh"),
        ];
        for (settings, script) in cases {
            let mut found = Candidates::default();
            let body = format!("provisioner {{\n{}\n}}", settings.replace("\\n", "\n"));
            Finder::new("mod", &mut found).visit_body(&body.parse().unwrap());
            assert!(found.mentioned.contains(script), "{settings}: {:?}", found.mentioned);
        }
    }
}
