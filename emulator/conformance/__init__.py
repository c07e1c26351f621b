"""Runs the samples in a checkout of Huawei's asc-devkit, unedited, against their references."""
