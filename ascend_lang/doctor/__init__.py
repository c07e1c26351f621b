"""`ascend-lang doctor`: what a machine has of CANN, and whether our assumptions hold on it."""
