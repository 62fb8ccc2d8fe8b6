"""Running untrusted code: the `Sandbox` protocol, its built-in back ends, Python environments and limits."""
