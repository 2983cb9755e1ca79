//! The pipelines, workflows and intents that ship inside the binary. They are ordinary files under `bundled/`.

use std::sync::Arc;

use sluice_core::diagnostic::Source;

#[derive(rust_embed::Embed)]
#[folder = "bundled"]
struct Files;

/// The file at a path such as `pipelines/feature/pipeline.toml`.
pub fn read(path: &str) -> Option<Arc<Source>> {
    Files::get(path).map(|file| Source::new(format!("bundled/{path}"), String::from_utf8_lossy(&file.data)))
}

/// The paths of the files below a folder, relative to it.
pub fn below(folder: &str) -> Vec<String> {
    Files::iter().filter_map(|path| Some(path.strip_prefix(folder)?.strip_prefix('/')?.to_owned())).collect()
}
