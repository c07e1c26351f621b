"""What the device's compiler refuses or gets wrong, found in a kernel's tree before it runs."""
