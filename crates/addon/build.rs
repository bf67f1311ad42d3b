//! Sets the linker flags of a Node addon, `-z nodelete` on glibc among them.

fn main() {
    napi_build::setup();
}
