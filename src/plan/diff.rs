//! The attribute edits between two versions of one object.

use super::json::{Json, Object};
use super::path::{AttributePath, Step};
use super::{Values, disks};

/// A value nested deeper than this counts as changed as a whole.
const DEEPEST: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EditKind {
    Changed,
    /// The new value is not known until apply.
    Unknown,
    Added,
    Removed,
    /// A disk that leaves the VM but stays on the datastore.
    Detached,
    /// A disk that is deleted while a new one takes its slot.
    Recreated,
}

#[derive(Debug)]
pub struct Edit<'a> {
    pub path: AttributePath,
    pub kind: EditKind,
    pub before: Json<'a>,
    pub after: Json<'a>,
    /// The nearest enclosing block, before and after.
    pub block: [Json<'a>; 2],
    /// The value, or something inside it, is marked sensitive on either side.
    pub sensitive: bool,
}

/// How a block before relates to a block after.
pub struct Pair {
    pub before: Option<usize>,
    pub after: Option<usize>,
    pub id: Option<String>,
    /// Set when the block goes as a whole.
    pub fate: Option<EditKind>,
}

#[derive(Debug)]
pub struct Diff<'a> {
    pub before: Object<'a>,
    pub after: Object<'a>,
    pub edits: Vec<Edit<'a>>,
}

/// One place in the object, seen in both versions and all three masks.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    before: Json<'a>,
    after: Json<'a>,
    unknown: Json<'a>,
    secret_before: Json<'a>,
    secret_after: Json<'a>,
}

struct Walk<'a, 'k> {
    kind: &'k str,
    path: AttributePath,
    block: [Json<'a>; 2],
    edits: Vec<Edit<'a>>,
}

impl<'a> Diff<'a> {
    pub fn of(kind: &str, values: &'a Values) -> Self {
        let root = Place {
            before: values.before(),
            after: values.after(),
            unknown: Json::new(values.after_unknown.as_deref()),
            secret_before: Json::new(values.before_sensitive.as_deref()),
            secret_after: Json::new(values.after_sensitive.as_deref()),
        };
        let mut walk =
            Walk { kind, path: AttributePath::default(), block: Default::default(), edits: Vec::new() };
        let (before, after) = (root.before.object(), root.after.object());
        if root.is_secret() {
            // The names of a resource's own attributes come from its schema.
            walk.path.secret_below = Some(1);
        }
        if root.unknown.is_true() || !root.before.is_object() || !root.after.is_object() {
            walk.record(EditKind::Unknown, root);
        } else {
            walk.members(root, &before, &after);
        }
        Self { before, after, edits: walk.edits }
    }
}

impl Place<'_> {
    fn is_secret(&self) -> bool {
        self.secret_before.is_true() || self.secret_after.is_true()
    }
}

impl<'a> Walk<'a, '_> {
    fn record(&mut self, kind: EditKind, place: Place<'a>) {
        let sensitive = self.path.secret_below.is_some()
            || place.secret_before.may_mark()
            || place.secret_after.may_mark();
        let Place { before, after, .. } = place;
        self.edits.push(Edit { path: self.path.clone(), kind, before, after, block: self.block, sensitive });
    }

    fn enter(&mut self, step: Step, place: Place<'a>, fate: Option<EditKind>) {
        let outer = (self.path.secret_below, self.block);
        if matches!(step, Step::Block { .. }) {
            self.block = [place.before, place.after];
        }
        self.path.steps.push(step);
        if place.is_secret() {
            self.path.secret_below.get_or_insert(self.path.steps.len());
        }
        match fate {
            Some(kind) => self.record(kind, place),
            None => self.compare(place),
        }
        self.path.steps.pop();
        (self.path.secret_below, self.block) = outer;
    }

    fn compare(&mut self, place: Place<'a>) {
        let Place { before, after, unknown, .. } = place;
        let both = |shape: fn(Json<'a>) -> bool| {
            (shape(before) || before.is_empty()) && (shape(after) || after.is_empty())
        };
        // A map entry that appears or goes is a change even when its text is empty.
        let entry_toggled = before.is_absent() != after.is_absent()
            && (before.as_str().is_some() || after.as_str().is_some());
        let unchanged = before.equals(after) || (before.is_empty() && after.is_empty() && !entry_toggled);
        if unknown.is_true() {
            self.record(EditKind::Unknown, place);
        } else if unchanged && !unknown.may_mark() {
        } else if self.path.steps.len() >= DEEPEST || entry_toggled {
            self.record(EditKind::Changed, place);
        } else if both(Json::is_object) && !unknown.is_list() {
            self.members(place, &before.object(), &after.object());
        } else if both(Json::is_list_of_blocks) && (before.is_list_of_blocks() || after.is_list_of_blocks()) {
            self.blocks(place);
        } else if unknown.may_mark() {
            self.record(EditKind::Unknown, place);
        } else if !same_scalars(before, after) {
            self.record(EditKind::Changed, place);
        }
    }

    fn members(&mut self, place: Place<'a>, before: &Object<'a>, after: &Object<'a>) {
        let [unknown, secret_before, secret_after] =
            [place.unknown, place.secret_before, place.secret_after].map(Json::object);
        let mut keys = before.differing_keys(after);
        keys.extend(unknown.members().filter(|(_, mask)| mask.may_mark()).map(|(key, _)| key));
        keys.sort_unstable();
        keys.dedup();
        for key in keys {
            let member = Place {
                before: before.get(key),
                after: after.get(key),
                unknown: unknown.get(key),
                secret_before: secret_before.get(key),
                secret_after: secret_after.get(key),
            };
            self.enter(Step::Key(key.to_owned()), member, None);
        }
    }

    fn blocks(&mut self, place: Place<'a>) {
        let [before, after, unknown, secret_before, secret_after] =
            [place.before, place.after, place.unknown, place.secret_before, place.secret_after]
                .map(Json::list);
        let pairs = if self.path.steps.len() == 1 && disks::is_disk_list(self.kind, self.path.attribute()) {
            disks::pair(&before, &after)
        } else {
            pair_by_position(before.len(), after.len())
        };
        let at = |list: &[Json<'a>], index: Option<usize>| {
            index.and_then(|index| list.get(index).copied()).unwrap_or_default()
        };
        for pair in pairs {
            let block = Place {
                before: at(&before, pair.before),
                after: at(&after, pair.after),
                unknown: at(&unknown, pair.after),
                secret_before: at(&secret_before, pair.before),
                secret_after: at(&secret_after, pair.after),
            };
            let index = pair.before.or(pair.after).unwrap_or_default();
            let fate = pair.fate.or(pair.before.is_none().then_some(EditKind::Added));
            self.enter(Step::Block { index, id: pair.id }, block, fate);
        }
    }
}

fn pair_by_position(before: usize, after: usize) -> Vec<Pair> {
    let pair = |index| Pair {
        before: (index < before).then_some(index),
        after: (index < after).then_some(index),
        id: None,
        fate: (index >= after).then_some(EditKind::Removed),
    };
    (0..before.max(after)).map(pair).collect()
}

fn same_scalars(before: Json<'_>, after: Json<'_>) -> bool {
    let (before_items, after_items) = (before.list(), after.list());
    before.is_list()
        && after.is_list()
        && before_items.len() == after_items.len()
        && before_items.iter().zip(after_items).all(|(a, b)| a.equals(b))
}
