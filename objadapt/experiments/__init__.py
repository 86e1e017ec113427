"""The experiments of Ding and Zhou (2018), behind ``objadapt reproduce``. Not a public API."""
