//! What Pi reads only when it starts. When the user changes any of it, the next run gets a new Pi.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

use ignore::WalkBuilder;

use crate::{agent::prompt, config::Config};

const SETTINGS: [&str; 3] = ["settings.json", "models.json", "mcp.json"];
const FOLDERS: [&str; 2] = ["extensions", "prompts"];
/// Extensions keep their own data beside them.
const SOURCES: [&str; 4] = ["ts", "js", "mjs", "md"];

pub fn fingerprint(config: &Config) -> u64 {
    let mut hasher = DefaultHasher::new();
    prompt::sections(config, &mut Vec::new()).iter().for_each(|section| section.hash(&mut hasher));
    config.user_commands().iter().for_each(|command| command.name.hash(&mut hasher));
    // Not the keys themselves: Pi renews a sign-in as it runs.
    config.models_with_credentials().iter().for_each(|model| model.provider.hash(&mut hasher));
    for folder in std::iter::once(config.agent_dir.clone()).chain(config.trusted.then(|| config.project.join(".pi"))) {
        SETTINGS.map(|name| fs::read(folder.join(name)).ok()).hash(&mut hasher);
        FOLDERS.iter().for_each(|name| hash_sources(&folder.join(name), &mut hasher));
    }
    config.listed_extensions().for_each(|path| hash_sources(&path, &mut hasher));
    hasher.finish()
}

fn hash_sources(folder: &Path, hasher: &mut impl Hasher) {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(4)).sort_by_file_name(Ord::cmp);
    for entry in walk.filter_entry(|entry| entry.file_name() != "node_modules").build().flatten() {
        if entry.path().extension().is_some_and(|extension| SOURCES.iter().any(|source| extension == *source)) {
            (entry.path(), entry.metadata().ok().map(|file| (file.len(), file.modified().ok()))).hash(hasher);
        }
    }
}
