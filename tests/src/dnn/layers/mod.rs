//! The older API's layers other than convolutions.
//!
//! A reference only computes a layer's result. Its gradients come from differences of that.

mod activation;
mod batch_norm;
mod case;
mod ctc;
mod dropout;
mod local_response;
mod pooling;
mod recurrent;
mod reduction;
mod softmax;
mod spatial_transformer;
mod tensor_operations;
