//! Sets the linker flags of a Node addon, `-z nodelete` on glibc among them.

fn main() {
    napi_build::setup();
    // The scripts keep rustc from stripping for macOS (see `scripts/platforms.js`), so the linker does it.
    let is = |name, value| std::env::var(name).is_ok_and(|found| found == value);
    if is("CARGO_CFG_TARGET_VENDOR", "apple") && is("PROFILE", "release") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-S");
        println!("cargo::rustc-link-arg-cdylib=-Wl,-x");
    }
}
