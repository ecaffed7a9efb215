//! Compiles checked PTX to AMDGPU code objects.
