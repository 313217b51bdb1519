//! The `.ser` files that SeaTunnel's own storages keep, one for each checkpoint of a pipeline.

pub(super) mod check;
pub(crate) mod name;
pub(crate) mod ser;
