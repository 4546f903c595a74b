//! Views and answers, with no store and no process.

mod first_views;
mod queries;
mod support;
