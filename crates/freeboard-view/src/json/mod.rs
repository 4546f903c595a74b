//! JSON: its map, its pages, and paths into it.

mod brief;
pub(crate) mod describe;
pub(crate) mod logs;
pub(crate) mod map;
pub(crate) mod missing;
pub(crate) mod pages;
pub(crate) mod path;
pub(crate) mod profile;
pub(crate) mod rare;
pub(crate) mod rows;
pub(crate) mod stats;
pub(crate) mod suggestions;
pub(crate) mod unstored;
pub(crate) mod walk;
