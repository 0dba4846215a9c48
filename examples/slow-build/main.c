void unit1(void);

int main(void)
{
	unit1();
	return 0;
}
