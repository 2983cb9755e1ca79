//! What pages and reports are drawn with. `maud` escapes every text; `PreEscaped` is kept to what is cleaned or ours.

pub mod diff;
pub mod frame;
pub mod icon;
pub mod markdown;
pub mod parts;
