//! Arrays, and the textures and surfaces over them.

mod array;
mod copy;
mod object;
mod reference;
