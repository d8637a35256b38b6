//! Expressions: the graph that operators build, and the planner that runs it.

mod axes;
mod dynamic;
mod execute;
pub(crate) mod explain;
mod functions;
mod fuse;
mod launch;
mod literal;
mod node;
mod operators;
mod plan;
mod promote;
mod recipe;
mod reductions;
mod rows;
mod signature;
mod stored;
mod typed;
mod user;

pub use axes::{Axes, Keep};
pub use dynamic::{DynExpr, Function};
pub(crate) use execute::{assign, evaluate};
pub use explain::explain;
pub(crate) use launch::{own_error, upload_words};
pub use literal::Literal;
use node::Term;
pub(crate) use node::{Home, Node, broadcast_shapes};
pub(crate) use promote::common_dtype;
pub(crate) use recipe::Order;
pub(crate) use reductions::{reduce_rows, summed_as};
pub(crate) use typed::single;
pub use typed::{Expr, Operand};
pub(crate) use user::Instance;
pub use user::{DeviceFn, Operands, map};
