//! Ctrl-C.

/// Runs `action` in place of ending the process. If that cannot be arranged, Ctrl-C ends it as usual.
pub fn on_ctrl_c(action: impl FnOnce() + Send + 'static) {
    _ = std::thread::Builder::new().spawn(|| {
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_io().build() else { return };
        if runtime.block_on(tokio::signal::ctrl_c()).is_ok() {
            action();
        }
    });
}
