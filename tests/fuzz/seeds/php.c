// What PHP is recognised by.
void *zend_execute_ex, *executor_globals;
const char *execute_ex(void);

const char *execute_ex(void)
{
	return "API20220829,NTS";
}
