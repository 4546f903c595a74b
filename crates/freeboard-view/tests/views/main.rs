//! Views and answers, with no store and no process.

mod first_views;
mod logs;
mod maps;
mod queries;
mod records;
mod support;
mod tables;
