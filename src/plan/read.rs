//! Reads plan JSON, typed and streaming. Whatever is not a whole plan is an error, never "no changes".

use std::collections::BTreeMap;
use std::io::{BufReader, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::error::Category;
use serde_json::value::RawValue;

use super::action::Action;
use super::address::Address;
use super::configuration::Configuration;
use super::{Plan, ResourceChange, Values};

pub const LARGEST: u64 = 2 << 30;

/// None of these quotes the input, which holds secrets.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("{0}")]
    Io(String),
    #[error("it is empty")]
    Empty,
    #[error("it is larger than the limit of 2 GiB")]
    TooLarge,
    #[error("the JSON is truncated: it ends early, at line {0}")]
    Truncated(usize),
    #[error("there is text before the JSON document, or it is not JSON")]
    TextBefore,
    #[error("there is text after the JSON document, at line {0}")]
    TextAfter(usize),
    #[error("the JSON is malformed or nested too deep, at line {0}, column {1}")]
    Malformed(usize, usize),
    #[error("a field is missing, repeated or not what a plan holds, at line {0}, column {1}")]
    Misshapen(usize, usize),
    #[error("it is the event stream of `plan -json`, not a plan")]
    EventStream,
    #[error("it is a state file, not a plan")]
    State,
    #[error("it has no format_version, so it is not the output of `show -json`")]
    NoVersion,
    #[error("its format_version is {0}, newer than the 1.x that this tf reads")]
    NewerFormat(u32),
}

#[derive(Deserialize)]
struct Document {
    format_version: Option<String>,
    terraform_version: Option<String>,
    planned_values: Option<IgnoredAny>,
    resource_changes: Option<Vec<ResourceChange>>,
    resource_drift: Option<Vec<ResourceChange>>,
    output_changes: Option<BTreeMap<String, OutputChange>>,
    action_invocations: Option<Vec<Invocation>>,
    deferred_changes: Option<Vec<IgnoredAny>>,
    deferred_action_invocations: Option<Vec<IgnoredAny>>,
    prior_state: Option<PriorState>,
    configuration: Option<Configuration>,
    variables: Option<BTreeMap<String, Variable>>,
    errored: Option<bool>,
    applyable: Option<bool>,
    // Marks of the documents that get mistaken for a plan.
    #[serde(rename = "@level")]
    log_level: Option<IgnoredAny>,
    lineage: Option<IgnoredAny>,
    serial: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct OutputChange {
    actions: Option<Action>,
}

#[derive(Deserialize)]
struct Invocation {
    address: String,
}

#[derive(Deserialize)]
struct Variable {
    value: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct PriorState {
    values: Option<StateValues>,
}

#[derive(Deserialize)]
struct StateValues {
    root_module: Option<StateModule>,
}

#[derive(Deserialize)]
struct StateModule {
    #[serde(default)]
    resources: Vec<StateResource>,
    #[serde(default)]
    child_modules: Vec<StateModule>,
}

#[derive(Deserialize)]
struct StateResource {
    address: Address,
}

#[derive(Deserialize)]
struct WrittenChange {
    address: String,
    #[serde(rename = "type")]
    kind: Box<str>,
    previous_address: Option<Address>,
    deposed: Option<Box<str>>,
    action_reason: Option<Box<str>>,
    change: Values,
}

impl<'de> Deserialize<'de> for ResourceChange {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = WrittenChange::deserialize(deserializer)?;
        let address = Address::parse(&written.address).map_err(serde::de::Error::custom)?;
        let action = written.change.actions.clone();
        Ok(Self {
            spelling: (address.to_string() != written.address).then(|| written.address.into()),
            kind: written.kind,
            moved_from: written.previous_address.filter(|previous| *previous != address),
            deposed: written.deposed,
            reason: written.action_reason,
            importing: written.change.importing.is_some(),
            values: (!action.is_idle()).then(|| Box::new(written.change)),
            address,
            action,
        })
    }
}

/// Honours a byte-order mark, so that PowerShell's UTF-16 reads like any other file.
pub fn decoded<R: Read>(input: R) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

pub fn read(input: impl Read) -> Result<Plan, Unreadable> {
    let mut limited = input.take(LARGEST);
    let document = parse(BufReader::with_capacity(1 << 16, decoded(&mut limited)));
    if limited.limit() == 0 {
        return Err(Unreadable::TooLarge);
    }
    document?.into_plan()
}

fn parse(mut input: BufReader<impl Read>) -> Result<Document, Unreadable> {
    match first_visible_byte(&mut input).map_err(|error| Unreadable::Io(error.to_string()))? {
        Some(b'{') => {}
        Some(_) => return Err(Unreadable::TextBefore),
        None => return Err(Unreadable::Empty),
    }
    let mut deserializer = serde_json::Deserializer::from_reader(input);
    let document = Document::deserialize(&mut deserializer).map_err(|error| match error.classify() {
        Category::Io => Unreadable::Io(error.to_string()),
        Category::Eof => Unreadable::Truncated(error.line()),
        Category::Syntax => Unreadable::Malformed(error.line(), error.column()),
        Category::Data => Unreadable::Misshapen(error.line(), error.column()),
    })?;
    if document.log_level.is_some() {
        return Err(Unreadable::EventStream);
    }
    deserializer.end().map_err(|error| Unreadable::TextAfter(error.line()))?;
    Ok(document)
}

fn first_visible_byte(input: &mut impl std::io::BufRead) -> std::io::Result<Option<u8>> {
    loop {
        match input.fill_buf()?.first() {
            Some(byte) if byte.is_ascii_whitespace() => input.consume(1),
            byte => return Ok(byte.copied()),
        }
    }
}

/// The leading numbers of a version such as `1.11.5` or `1.13.0-dev`.
pub fn version_numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

impl Document {
    fn into_plan(self) -> Result<Plan, Unreadable> {
        if self.lineage.is_some() || self.serial.is_some() {
            return Err(Unreadable::State);
        }
        match version_numbers(self.format_version.as_deref().unwrap_or_default()).first() {
            None => return Err(Unreadable::NoVersion),
            Some(&major) if major > 1 => return Err(Unreadable::NewerFormat(major)),
            Some(_) => {}
        }
        let has_plan_field = self.planned_values.is_some()
            || self.resource_changes.is_some()
            || self.resource_drift.is_some()
            || self.output_changes.is_some()
            || self.action_invocations.is_some()
            || self.errored.is_some();
        if !has_plan_field {
            return Err(Unreadable::State);
        }

        let mut existing = Vec::new();
        let mut modules = Vec::from_iter(self.prior_state.and_then(|state| state.values?.root_module));
        while let Some(module) = modules.pop() {
            let addresses = module.resources.into_iter().map(|resource| resource.address);
            existing.extend(addresses.filter(|address| address.managed_type().is_some()));
            modules.extend(module.child_modules);
        }
        let engine_version = version_numbers(self.terraform_version.as_deref().unwrap_or_default());
        let outputs = self.output_changes.unwrap_or_default().into_values();
        let variables = self.variables.unwrap_or_default().into_iter();
        Ok(Plan {
            changes: self.resource_changes.unwrap_or_default(),
            drift: self.resource_drift.unwrap_or_default(),
            existing,
            changed_outputs: outputs.filter(|output| output.actions != Some(Action::NoOp)).count(),
            invocations: self.action_invocations.into_iter().flatten().map(|action| action.address).collect(),
            deferred: self
                .deferred_changes
                .into_iter()
                .chain(self.deferred_action_invocations)
                .flatten()
                .count(),
            errored: self.errored == Some(true),
            variables: variables
                .map(|(name, variable)| (name, variable.value.unwrap_or_else(|| RawValue::NULL.to_owned())))
                .collect(),
            configuration: self.configuration.unwrap_or_default(),
            // Both call their version `terraform_version`, but Terraform has written `applyable` since 1.8.
            made_by_opentofu: self.applyable.is_none() && engine_version.as_slice() >= [1, 8].as_slice(),
        })
    }
}
