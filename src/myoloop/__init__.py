"""myoloop"""
