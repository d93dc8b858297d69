//! Looking at a session, moving in it, and marking and adjusting it.

mod adjusting;
mod asking;
mod context;
mod marking;
pub mod moving;
pub mod rows;
pub mod views;
