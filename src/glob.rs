//! Names with `*` for any text: resource types, attribute paths, workspaces.

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Glob(String);

impl Glob {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, text: &str) -> bool {
        let Some((first, starred)) = self.0.split_once('*') else {
            return self.0 == text;
        };
        let (middle, last) = starred.rsplit_once('*').unwrap_or(("", starred));
        let between = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        between.is_some_and(|between| {
            let after = |rest: &'_ str, piece: &str| Some(rest.find(piece)? + piece.len());
            middle.split('*').try_fold(0, |at, piece| Some(at + after(&between[at..], piece)?)).is_some()
        })
    }

    /// Whether this matches a dotted path or one of the paths that enclose it.
    pub fn covers(&self, path: &str) -> bool {
        let is_plain_mismatch = self
            .0
            .as_bytes()
            .first()
            .is_some_and(|&first| first != b'*' && path.as_bytes().first() != Some(&first));
        !is_plain_mismatch
            && (self.matches(path) || path.match_indices('.').any(|(at, _)| self.matches(&path[..at])))
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim();
        if name.is_empty() || name.contains([' ', ',', '[', '"', '?']) {
            return Err(format!("{text:?} is not one name; only `*` is special in it"));
        }
        Ok(Self(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::Glob;

    fn glob(text: &str) -> Glob {
        Glob::try_from(text.to_owned()).unwrap()
    }

    #[test]
    fn a_star_matches_any_text_and_pieces_do_not_overlap() {
        assert!(glob("netbox_*").matches("netbox_ip"));
        assert!(glob("*_db_*").matches("aws_db_instance"));
        assert!(glob("a*b*c").matches("abc"));
        assert!(!glob("ab*ba").matches("aba"));
        assert!(!glob("netbox").matches("netbox_ip"));
    }

    #[test]
    fn a_path_covers_what_it_encloses_and_no_longer_name() {
        assert!(glob("extra_config").covers("extra_config.guestinfo.userdata"));
        assert!(!glob("extra_config").covers("extra_config_reboot_required"));
    }
}
