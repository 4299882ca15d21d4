//! Which attributes a provider sets itself, from `providers schema -json`.

use std::collections::HashMap;

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Schemas {
    provider_schemas: HashMap<String, Provider>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Provider {
    resource_schemas: HashMap<String, Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    block: Block,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    attributes: HashMap<String, Attribute>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attribute {
    computed: bool,
    optional: bool,
}

impl Schemas {
    /// Whether only the provider can set it. One that the code could set too may have been set by hand.
    pub fn is_computed(&self, kind: &str, attribute: &str) -> bool {
        let mut resources =
            self.provider_schemas.values().filter_map(|provider| provider.resource_schemas.get(kind));
        resources.any(|resource| {
            resource.block.attributes.get(attribute).is_some_and(|it| it.computed && !it.optional)
        })
    }
}
