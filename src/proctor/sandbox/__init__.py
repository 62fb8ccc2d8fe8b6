"""Running untrusted code: the `Sandbox` class, its built-in back ends, Python environments and limits."""
