//! What the user types: sending it, completing it, and what it may run.

use macro_rules_attribute::apply;

#[apply(wire)]
pub struct ApprovalsParams {
    /// A workspace folder's URI. Default: the first.
    pub root: Option<String>,
    /// A rule to remove, as it is listed.
    pub remove: Option<String>,
}

#[apply(wire)]
pub struct Approvals {
    /// One that ends in `…` allows any further arguments.
    pub rules: Vec<String>,
}
