//! Sets the linker flags of a Node addon, `-z nodelete` on glibc among them.

fn main() {
    // For MinGW, napi-build insists on linking a `libnode.dll`, which Node does not ship. The addon
    // needs none, because `dyn-symbols` finds Node's functions in the program that loads it.
    let is_mingw = std::env::var("TARGET").is_ok_and(|target| target.contains("windows-gnu"));
    if !is_mingw {
        napi_build::setup();
    }
}
